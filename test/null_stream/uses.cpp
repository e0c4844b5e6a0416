#include "uses.h"

#include <cuda/stream>
#include <cuda_events/basic_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <memory>

namespace MEANING
{
namespace
{
namespace events = cuda_events;
using event      = events::basic_event<>;

constexpr cuda::stream_ref null{cudaStream_t{}};
constexpr cuda::device_ref device{0};

template <class Event>
std::function<bool()> watch(Event recorded)
{
  return [kept = std::make_shared<Event>(std::move(recorded))] { return kept->is_done(); };
}

//! After `spare` was made to wait for the null stream.
std::function<bool()> watch_stream(cuda::stream_ref spare)
{
  return watch(event{spare});
}

template <class Record>
std::function<bool()> watch_record(Record record)
{
  event made{device};
  record(made);
  return watch(std::move(made));
}
} // namespace

std::vector<null_stream_use> uses()
{
  using spare = cudaStream_t;
  return {
    {"basic_event", [](spare) { return watch(event{null}); }},
    {"polled_event", [](spare) { return watch(events::polled_event{null}); }},
    {"pool.record", [](spare) { return watch(events::event_pool{}.record(null)); }},
    {"record", [](spare) { return watch_record([](event& e) { events::record(null, e); }); }},
    {"external record",
     [](spare) { return watch_record([](event& e) { events::record(null, events::external, e); }); }},
    {"view.record", [](spare) { return watch_record([](events::basic_event_ref<> e) { e.record(null); }); }},
    {"pool.join", [](spare s) { return events::event_pool{}.join(s, null), watch_stream(s); }},
    {"pool.fork", [](spare s) { return events::event_pool{}.fork(null, s), watch_stream(s); }},
#if CUDA_EVENTS_OWN_CORE
    {"cuda::event", [](spare) { return watch(cuda::event{null}); }},
    {"cuda::timed_event", [](spare) { return watch(cuda::timed_event{null}); }},
    {"record_event", [](spare) { return watch(null.record_event()); }},
    {"record_timed_event", [](spare) { return watch(null.record_timed_event()); }},
    {"event_ref.record", [](spare) { return watch_record([](cuda::event_ref e) { e.record(null); }); }},
    {"stream.wait", [](spare s) { return cuda::stream_ref{s}.wait(null), watch_stream(s); }},
    {"stream.is_done", [](spare) { return watch_stream(null), std::function<bool()>{[] { return null.is_done(); }}; }},
#endif
  };
}

bool is_ordered_with(cudaStream_t stream)
{
  return events::is_implicitly_synchronized(null, stream);
}
} // namespace MEANING
