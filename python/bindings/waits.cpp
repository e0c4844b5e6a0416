// Questions about streams, and host waits that Ctrl-C can end.
#include "bindings.h"

#include <cuda_events/detail/measure/host_timer.h>
#include <cuda_events/sync.h>

namespace bindings
{
namespace
{
bool sync_for(std::uintptr_t handle, double timeout)
{
  const released_gil gil;
  auto* const event = reinterpret_cast<cudaEvent_t>(handle);
  const detail::host_timer timer;
  const auto left = [&] { return seconds{timeout} - seconds{timer.elapsed()}; };
  while (left() > signal_period)
  {
    if (events::sync_for(event, signal_period))
    {
      return true;
    }
    gil.check_signals();
  }
  return events::sync_for(event, left());
}

void sync_stream(const python_stream& stream)
{
  const released_gil gil;
  const stream_scope scope{stream};
  const detail::relaxed_capture_scope relaxed{"wait for a stream"};
  const auto done = [&] { return detail::is_idle(scope.get()); };
  detail::poll_within(detail::limit_for(detail::no_timeout), done, [&] { gil.check_signals(); });
}

int device_of(const python_stream& stream)
{
  const released_gil gil;
  return stream_scope{stream}.device();
}
} // namespace

void bind_waits(nb::module_& module)
{
  module.def("sync_for", sync_for);
  module.def("sync_stream", sync_stream);
  module.def("device_of", device_of);
}
} // namespace bindings
