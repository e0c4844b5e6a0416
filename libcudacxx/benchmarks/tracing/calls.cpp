#include "calls.h"

#include <cuda_events/sync.h>

namespace
{
// An event that does nothing, so that only the trace point is left to measure.
struct idle_event
{
  [[nodiscard]] bool is_done() const
  {
    return true;
  }

  void sync() const
  {
    bench::keep(this);
  }
};
} // namespace

#ifdef CUDA_EVENTS_DISABLE_TRACING
std::vector<named_call> untraced_calls(call_operands with)
#else
std::vector<named_call> traced_calls(call_operands with)
#endif
{
  namespace events  = cuda_events;
  const auto record = [=] { events::record(with.stream, with.to_record, "label"); };
  const auto wait   = [=] { events::wait(with.other, with.finished); };
  const auto sync   = [=] { events::sync(with.finished); };
  const auto lease  = [=] { bench::keep(with.pool->record(with.stream).get()); };
  const auto idle   = [] { events::sync(idle_event{}); };
  return {{"record", bench::repeat(record)},
          {"stream wait", bench::repeat(wait)},
          {"host wait", bench::repeat(sync)},
          {"pooled record", bench::repeat(lease)},
          {"host wait, no driver", bench::repeat(idle)}};
}
