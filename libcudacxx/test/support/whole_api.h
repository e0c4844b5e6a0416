// Instantiates every template of the API, for the checks that only compile. Nothing here runs.

#pragma once

#include <cuda/devices>
#include <cuda/stream>

#include <cuda_events/basic_event.h>
#include <cuda_events/graph.h>
#include <cuda_events/host_event.h>
#include <cuda_events/ipc.h>
#include <cuda_events/measure.h>
#include <cuda_events/on_done.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/sync.h>
#include <cuda_events/trace.h>

#include <array>
#include <chrono>
#include <exception>
#include <utility>

namespace whole_api
{
namespace events = cuda_events;
using events::flags;

template <class Event>
bool wait_for(cuda::stream_ref stream, const Event& event, const std::array<Event, 2>& many)
{
  events::wait(stream, event, event);
  events::sync(event, event);
  event.sync();
  return event.is_done() && events::is_done(event) && events::sync_for(event, std::chrono::milliseconds{1})
      && events::sync_until(event, std::chrono::steady_clock::now()) && events::sync_any(many) == 0
      && events::sync_any_for(many, cuda::std::chrono::seconds{1}).has_value();
}

template bool wait_for(cuda::stream_ref, const cuda::event&, const std::array<cuda::event, 2>&);
template bool wait_for(cuda::stream_ref, const events::basic_event<>&, const std::array<events::basic_event<>, 2>&);
template bool wait_for(cuda::stream_ref, const events::event_lease<>&, const std::array<events::event_lease<>, 2>&);
template bool wait_for(cuda::stream_ref, const events::polled_event&, const std::array<events::polled_event, 2>&);
template bool wait_for(cuda::stream_ref, const events::host_event&, const std::array<events::host_event, 2>&);

template <class Event>
void own(cuda::stream_ref stream)
{
  Event first{stream};
  Event second{cuda::devices[0]};
  Event empty{cuda::no_init};
  empty = std::move(second);
  events::record(stream, first, "label");
  first.record(stream);
}

template void own<cuda::timed_event>(cuda::stream_ref);
template void own<events::basic_event<flags::timing>>(cuda::stream_ref);
template void own<events::polled_event>(cuda::stream_ref);

inline bool devices(cuda::stream_ref stream)
{
  const cuda::device_ref device = cuda::get_stream(stream).device();
#if __has_include(<cuda/std/span>)
  static_cast<void>(device.peers());
#endif
  return device.name().empty() || device.has_peer_access_to(0);
}

inline bool flags_and_graphs(cuda::stream_ref stream)
{
  const events::basic_event<flags::dynamic> chosen{stream, flags::timing};
  const events::basic_event_ref<flags::timing> view{chosen};
  view.record(stream);
  view.sync();
  events::record(stream, events::external, view);
  events::wait(stream, events::external, view, chosen);

  const events::basic_event<flags::interprocess> shared{cuda::device_ref{0}};
  const auto imported = events::import_handle(events::export_handle(shared), 0);
  return view.is_done() && imported.is_done() && events::try_elapsed(view, chosen) == events::elapsed(view, chosen);
}

inline bool pool(cuda::stream_ref stream, const std::array<cuda::stream_ref, 2>& others)
{
  events::event_pool pool;
  pool.fork(stream, others[0], others);
  pool.join(stream, others[0], others);
  auto lease = pool.record<flags::timing>(stream);
  lease      = pool.record<flags::timing>(stream);
  return lease.is_done() && events::is_implicitly_synchronized(stream, others[0]);
}

inline void launch(cuda::stream_ref /*stream*/) {}

inline bool timing(cuda::stream_ref stream)
{
  events::stopwatch watch;
  const auto region = watch.time("label", stream);

  events::measure_options options;
  options.max_time = std::chrono::seconds{1};
  const auto body  = [](cuda::stream_ref on) { launch(on); };
  return events::measure(stream, body, options).samples().empty() || events::compare(stream, body, body).speedup() > 1
      || events::rank(stream, std::map<std::string, events::stream_function>{{"only", body}}).best();
}

inline void graphs_traces_and_callbacks(cuda::stream_ref stream, const events::basic_event<>& event)
{
  const events::scoped_listener listener{[](const events::trace_entry& /*entry*/) {}};
  events::graph graph{cuda::device_ref{0}};
  graph.add_record(event, {graph.add(launch, {graph.add_wait(event)})});
  graph.submit(stream);
  events::graph{stream}.instantiate({true});
  events::on_done(event, [](const std::exception_ptr& /*failure*/) {});
  events::on_done(events::basic_event<>{stream}, [](const std::exception_ptr& /*failure*/) {});
}
} // namespace whole_api
