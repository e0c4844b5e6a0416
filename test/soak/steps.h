// One hand-over through each feature. Threads are in global capture mode, so that any call of the library that is not
// safe beside a capture breaks one.
#pragma once

#include "plugin.h"
#include "worker.h"

#include <cuda_events/graph.h>
#include <cuda_events/host_event.h>
#include <cuda_events/measure.h>
#include <cuda_events/on_done.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/sync.h>
#include <cuda_events/trace.h>

#include <array>
#include <future>
#include <sstream>
#include <thread>

namespace soak
{
using events::flags;

//! Hands over through `event`, to the consumer or by one of the host's waits.
template <class Event>
void hand_over(worker& w, Event& event)
{
  const unsigned how = w.pick(6);
  how < 2 ? w.produce(w.producer) : w.produce_and_deliver(w.producer);
  events::record(w.producer, event, "hand-over");
  if (how < 2)
  {
    events::wait(w.consumer, event);
    if (how == 0)
    {
      events::record(w.consumer, event); // The wait keeps its meaning.
    }
    w.consume();
    return;
  }
  if (how == 2)
  {
    events::sync(event);
  }
  else if (how == 3)
  {
    require(events::sync_until(event, std::chrono::steady_clock::now() + 1h), "sync_until gave up early");
  }
  while (how == 4 ? !events::is_done(event) : how == 5 && !events::sync_for(event, 50us))
  {
    std::this_thread::yield();
  }
  w.check();
}

inline void core(worker& w)
{
  const cuda::stream passing{test::device};
  const cuda::timed_event start{passing};
  w.produce(passing);
  const cuda::timed_event end = passing.record_timed_event();
  w.pick(2) == 0 ? w.consumer.wait(end) : w.consumer.wait(passing);
  w.deliver(w.consumer);
  const cuda::event done{w.consumer};
  const test::relaxed_scope relaxed; // The core's host calls are the driver's, and no safer beside a capture.
  w.pick(2) == 0 ? done.sync() : w.consumer.sync();
  w.check();
  end.sync();
  require(done.is_done() && (end - start).count() >= 0, "a finished event is pending, or time ran backwards");
}

inline void typed_events(worker& w)
{
  const events::basic_event<flags::timing> start{w.producer};
  events::basic_event<flags::dynamic> end{test::device,
                                          w.pick(2) == 0 ? flags::timing : flags::timing | flags::blocking_sync};
  hand_over(w, end);
  w.produce_and_deliver(w.producer);
  end.record(w.producer);
  require(events::elapsed(start, end).count() >= 0, "time ran backwards");
  w.check();
}

inline void pool(worker& w)
{
  events::event_pool& pool = w.shared.pool;
  w.produce(w.producer);
  w.pick(2) == 0 ? pool.fork(w.producer, w.consumer) : pool.join(w.consumer, w.producer);
  if (w.pick(16) == 0)
  {
    w.pick(2) == 0 ? pool.trim() : pool.set_max_idle(w.pick(32));
  }
  w.consume();
}

inline void default_streams(worker& w)
{
  const cuda::stream_ref stream = w.pick(2) == 0 ? cudaStreamPerThread : cudaStreamLegacy;
  w.produce(stream);
  w.shared.pool.join(w.consumer, stream);
  w.consume();
}

inline void between_threads(worker& w)
{
  std::optional<parcel> sent;
  if (!w.outbox_in_transit.exchange(true))
  {
    w.produce(w.producer, w.outbox);
    events::event_pool brief; // Its lease outlives it.
    sent = parcel{(w.pick(2) == 0 ? brief : w.shared.pool).record(w.producer), &w.outbox, &w.outbox_in_transit};
  }
  std::unique_lock<std::mutex> guard{w.shared.post_lock};
  if (sent)
  {
    w.shared.post.push_back(std::move(*sent));
  }
  if (w.shared.post.size() > 1)
  {
    const parcel taken = std::move(w.shared.post.front());
    w.shared.post.pop_front();
    guard.unlock();
    events::wait(w.consumer, taken.ready);
    w.consume(*taken.data);
    *taken.in_transit = false;
  }
}

inline void polled(worker& w)
{
  events::polled_event event{w.consumer};
  hand_over(w, event);
  event.record(w.producer); // Destroyed while pending.
}

// The signaller makes no CUDA call: any of them may block behind a stream that some thread holds.
inline void host_signal(worker& w)
{
  events::host_event go;
  for (int round = 0; round < 2; ++round)
  {
    go.reset();
    auto held = std::async(std::launch::async, [&, before = w.delivered[0], delay = w.pick(1000)] {
      std::this_thread::sleep_for(std::chrono::microseconds{delay});
      const bool unchanged = w.delivered[0] == before;
      go.signal();
      return unchanged;
    });
    w.pick(4) == 0 ? go.sync() : events::wait(w.producer, go);
    w.produce_and_deliver(w.producer);
    worker::drain(w.producer);
    require(held.get(), "a wait was missed: work ran before the signal");
    w.check();
  }
}

inline void first_of_many(worker& w)
{
  std::array<events::event_lease<>, 2> both{w.shared.pool.record(w.producer), w.shared.pool.record(w.consumer)};
  require(events::is_done(both.at(events::sync_any(both))), "sync_any named a pending event");
  w.produce_and_deliver(w.producer);
  both = {w.shared.pool.record(w.producer), w.shared.pool.record(w.producer)};
  require(events::sync_any_for(both, 1h).has_value(), "sync_any_for gave up early");
  w.check();
}

inline void external_outside_a_capture(worker& w)
{
  const cuda::event event{test::device};
  w.produce(w.producer);
  events::record(w.producer, events::external, event);
  events::wait(w.consumer, events::external, event);
  w.consume();
}

inline void interprocess(worker& w)
{
  const events::ipc_handle handle = events::export_handle(w.exported);
  const events::ipc_handle blank{};
  require(std::memcmp(&handle, &blank, sizeof handle) != 0, "an exported handle is blank");
  hand_over(w, w.exported);
}

inline void stopwatch(worker& w)
{
  {
    const auto region = w.shared.watch.time(w.pick(2) == 0 ? "this" : "that", w.producer);
    w.shared.regions.fetch_add(1, std::memory_order_relaxed);
    w.produce_and_deliver(w.producer);
  }
  w.shared.watch.sync();
  w.check();
}

inline void listener(worker& w)
{
  int heard = 0;
  {
    const events::scoped_listener listening{[&heard, mine = w.consumer.get()](const events::wait_entry& wait) {
      heard += wait.stream == mine && wait.event_id != 0 ? 1 : 0;
    }};
    pool(w);
  }
  require(heard == 1, "a listener did not hear its own thread's wait once, bound to a record");
}

inline void recorder(worker& w)
{
  events::recorder_options options;
  options.gpu_times = w.pick(2) == 0;
  const events::recorder trace{options};
  w.produce(w.producer);
  events::wait(w.consumer, w.shared.pool.record(w.producer, "recorded"));
  w.consume();
  trace.sync();
  const std::vector<events::trace_entry> entries = trace.entries();
  const auto is_mine                             = [&](const events::trace_entry& entry) {
    const auto* const record = std::get_if<events::record_entry>(&entry);
    return record != nullptr && record->stream == w.producer.get() && (record->reached.base != 0) == options.gpu_times;
  };
  require(std::count_if(entries.begin(), entries.end(), is_mine) == 1, "a recorder lost a record or its time");
  std::ostringstream picture;
  w.pick(2) == 0 ? events::write_dot(picture, entries) : events::write_chrome_trace(picture, entries);
  require(picture.str().find("recorded") != std::string::npos, "a picture lacks a record");
}

inline void graph(worker& w)
{
  const events::basic_event<> before{w.producer};
  const events::basic_event<> after{test::device};
  events::graph built{test::device, "soak"};
  built.add_record(after, {built.add([&](cuda::stream_ref stream) { w.deliver(stream); }, {built.add_wait(before)})});
  built.instantiate();
  for (int round = 0; round < 2; ++round)
  {
    w.produce(w.producer);
    before.record(w.producer);
    built.submit(w.consumer);
    after.sync();
    w.check();
  }
}

inline void on_done(worker& w)
{
  w.produce_and_deliver(w.producer);
  const auto outcome                     = std::make_shared<std::promise<std::exception_ptr>>();
  auto called                            = outcome->get_future();
  const auto notify                      = [outcome](const std::exception_ptr& error) { outcome->set_value(error); };
  const events::pending_callback pending = w.pick(2) == 0 ? events::on_done(w.shared.pool.record(w.producer), notify)
                                                          : events::on_done(events::polled_event{w.producer}, notify);
  const events::basic_event<> borrowed{w.producer};
  events::on_done(borrowed, [](const std::exception_ptr&) {}).cancel();
  if (const std::exception_ptr error = called.get())
  {
    std::rethrow_exception(error);
  }
  w.check();
  require(!pending.cancel(), "a callback was cancelled after it had run");
}

// Callbacks that start their successors without pause, beside one that is started among them.
inline void rearming_callbacks(worker& w)
{
  struct chain
  {
    std::shared_ptr<events::host_event> stop;
    std::shared_ptr<events::host_event> always_done;

    void operator()(const std::exception_ptr& /*error*/) const
    {
      if (!stop->is_done())
      {
        events::on_done(*always_done, *this);
      }
    }
  };
  const chain each{std::make_shared<events::host_event>(), std::make_shared<events::host_event>()};
  each.always_done->signal();
  w.produce_and_deliver(w.producer);
  events::on_done(w.shared.pool.record(w.producer), [each](const std::exception_ptr&) { each.stop->signal(); });
  for (int count = 0; count < 64; ++count)
  {
    each(nullptr);
  }
  each.stop->sync();
  w.check();
}

// The first plugin is unloaded whenever no thread uses it. The second starts a callback, and so stays.
inline void plugins(worker& w)
{
  w.produce(w.producer);
  std::array<cudaStream_t, 2> streams{w.producer.get(), w.consumer.get()};
  plugin{"plugin_hidden_a.so"}.call("join_streams", &streams);
  w.deliver(w.consumer);
  const events::basic_event<> delivered{w.consumer};
  events::host_event called;
  std::pair<cudaEvent_t, events::host_event*> forwarding{delivered.get(), &called};
  plugin{"plugin_hidden_b.so"}.call("forward", &forwarding);
  called.sync();
  w.check();
}

// Among so many streams the gate may be lost, which spoils only the figures.
inline void measure(worker& w)
{
  events::measure_options options;
  options.cold_cache               = w.pick(32) == 0;
  options.warmup_runs              = 1;
  options.warmup_time              = 0s;
  options.max_samples              = 2;
  options.gate_timeout             = 50ms;
  options.check_unjoined           = false; // Other threads capture.
  const auto body                  = [&](cuda::stream_ref stream) { w.produce_and_deliver(stream); };
  const events::measurement result = w.pick(4) == 0 ? events::compare(w.producer, body, body, options).candidate()
                                                    : events::measure(w.producer, body, options);
  require(!result.samples().empty(), "a measurement has no samples");
  w.check();
}

//! For the one thread that captures in global mode.
inline void capture_and_replay(worker& w)
{
  const events::basic_event<> before{w.consumer};
  const events::basic_event<> after{test::device};
  test::capture capture{w.producer.get()};
  {
    const auto region = w.shared.watch.time("captured", w.producer);
    events::wait(w.producer, events::external, before);
    w.shared.pool.fork(w.producer, w.consumer);
    w.deliver(w.consumer);
    // For so long that a capture is nearly always open, and busy, so that other threads meet it in a call.
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds{w.pick(10000)};
    do
    {
      w.shared.pool.join(w.producer, w.consumer);
      std::this_thread::sleep_for(20us);
    } while (std::chrono::steady_clock::now() < until);
    events::record(w.producer, events::external, after);
  }
  require(capture.end(), "the capture was invalidated, most likely by a thread that has failed too");
  for (int round = 0; round < 2; ++round)
  {
    w.produce(w.consumer);
    before.record(w.consumer);
    capture.replay();
    after.sync();
    w.check();
  }
}

struct step
{
  const char* name;
  void (*run)(worker&);
};

inline constexpr step capturing_step{"capture and replay", capture_and_replay};
inline constexpr std::array<step, 18> steps{{
  {"core", core},
  {"typed events", typed_events},
  {"pool", pool},
  {"default streams", default_streams},
  {"between threads", between_threads},
  {"polled_event", polled},
  {"host_event", host_signal},
  {"sync_any", first_of_many},
  {"external", external_outside_a_capture},
  {"interprocess", interprocess},
  {"stopwatch", stopwatch},
  {"listener", listener},
  {"recorder", recorder},
  {"graph", graph},
  {"on_done", on_done},
  {"re-arming callbacks", rearming_callbacks},
  {"plugins", plugins},
  {"measure", measure},
}};
} // namespace soak
