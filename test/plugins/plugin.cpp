// A plugin with a copy of the library. Each function takes a slot through which plugins pass each other an object, and
// gives 0 if all went well.
#include <cuda_events/basic_event.h>
#include <cuda_events/graph.h>
#include <cuda_events/host_event.h>
#include <cuda_events/on_done.h>
#include <cuda_events/pool.h>
#include <cuda_events/scoped_listener.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/sync.h>

#include <array>
#include <thread>

namespace events = cuda_events;
using namespace std::chrono_literals;

#define PLUGIN_FUNCTION extern "C" [[gnu::visibility("default")]] int

namespace
{
events::host_event trigger;
events::host_event called;
events::event_pool pool;
events::stopwatch watch;
} // namespace

PLUGIN_FUNCTION arm(void** /*slot*/)
{
  trigger.reset();
  called.reset();
  events::on_done(trigger, [](const std::exception_ptr& /*error*/) { called.signal(); });
  return 0;
}

PLUGIN_FUNCTION fire(void** /*slot*/)
{
  trigger.signal();
  return events::sync_for(called, 5s) ? 0 : 1;
}

PLUGIN_FUNCTION arm_and_cancel(void** /*slot*/)
{
  const events::pending_callback pending = events::on_done(trigger, [](const std::exception_ptr& /*error*/) {});
  std::this_thread::sleep_for(20ms); // The polling thread then sleeps too, and wakes only after a dlclose.
  return pending.cancel() ? 0 : 1;
}

PLUGIN_FUNCTION make_the_tracer(void** /*slot*/)
{
  const events::scoped_listener listener{[](const events::trace_entry& /*entry*/) {}};
  return 0;
}

//! The plugin must be marked to stay loaded only once the listener has returned, since that takes the loader's lock.
PLUGIN_FUNCTION arm_in_a_listener(void** slot)
{
  bool deferred = false;
  const events::scoped_listener listener{[&, first = true](const events::trace_entry& /*entry*/) mutable {
    if (std::exchange(first, false))
    {
      const bool before = events::detail::kept_loaded;
      arm(slot);
      deferred = events::detail::kept_loaded == before;
    }
  }};
  events::host_event traced;
  traced.signal();
  traced.sync();
  return deferred && events::detail::kept_loaded ? 0 : 1;
}

PLUGIN_FUNCTION lend_event(void** slot)
{
  *slot = &trigger;
  return 0;
}

PLUGIN_FUNCTION hold_a_stream(void** slot)
{
  const cuda::stream stream{cuda::device_ref{0}};
  auto& event = *static_cast<events::host_event*>(*slot);
  events::wait(stream, event);
  event.signal();
  stream.sync();
  return 0;
}

//! Leaves a thread blocked on the event, which its destructor waits for.
PLUGIN_FUNCTION block_a_thread(void** /*slot*/)
{
  std::thread{[] { trigger.sync(); }}.detach();
  while (!events::detail::access::state(trigger).has_waiters())
  {
    std::this_thread::yield();
  }
  return 0;
}

PLUGIN_FUNCTION start_the_driver(void** /*slot*/)
{
  return events::basic_event<>{cuda::device_ref{0}}.is_done() ? 0 : 1;
}

PLUGIN_FUNCTION knows_of_the_fork(void** /*slot*/)
{
  return events::detail::in_forked_child ? 0 : 1;
}

//! Joins two streams, given in the slot, through features that leave nothing behind.
PLUGIN_FUNCTION join_streams(void** slot)
{
  const auto [from, to] = *static_cast<const std::array<cudaStream_t, 2>*>(*slot);
  events::graph nothing{from};
  nothing.add([](cuda::stream_ref /*stream*/) {});
  nothing.submit(from);
  pool.join(to, from);
  return 0;
}

PLUGIN_FUNCTION join_own_streams(void** /*slot*/)
{
  const cuda::stream from{cuda::device_ref{0}};
  const cuda::stream to{cuda::device_ref{0}};
  std::array<cudaStream_t, 2> streams{from.get(), to.get()};
  void* slot        = &streams;
  const auto region = watch.time("join", from);
  return join_streams(&slot);
}

//! For a callback of this plugin's, which signals the slot's second event once the first has finished.
PLUGIN_FUNCTION forward(void** slot)
{
  const auto [from, to] = *static_cast<const std::pair<cudaEvent_t, events::host_event*>*>(*slot);
  events::on_done(from, [to = to](const std::exception_ptr& /*error*/) { to->signal(); });
  return 0;
}
