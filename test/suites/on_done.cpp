// on_done, and the polling thread that it shares with when_done.

#include <cuda_events/basic_event.h>
#include <cuda_events/host_event.h>
#include <cuda_events/on_done.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/recorder.h>
#include <cuda_events/sync.h>

#include <support/library.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

namespace
{
// What a callback was called with.
class call
{
public:
  template <class Event, std::enable_if_t<events::is_event_v<Event>, int> = 0>
  explicit call(Event&& event)
  {
    std::promise<std::exception_ptr> promise;
    error_ = promise.get_future();
    pending =
      events::on_done(std::forward<Event>(event), [promise = std::move(promise)](std::exception_ptr error) mutable {
        promise.set_value(std::move(error));
      });
  }

  [[nodiscard]] bool happens_within(std::chrono::milliseconds time) const
  {
    return error_.wait_for(time) == std::future_status::ready;
  }

  [[nodiscard]] bool is_held() const
  {
    return !happens_within(std::chrono::milliseconds{5});
  }

  // Waits for the call, and throws its error.
  void get()
  {
    REQUIRE(happens_within(std::chrono::seconds{5}));
    if (const std::exception_ptr error = error_.get())
    {
      std::rethrow_exception(error);
    }
  }

  events::pending_callback pending;

private:
  std::future<std::exception_ptr> error_;
};

// A user's kind, which counts how often it is asked.
struct counted_event
{
  std::atomic<bool> done{false};
  std::atomic<long>* queries = nullptr;

  [[nodiscard]] bool is_done() const
  {
    ++*queries;
    return done;
  }

  void sync() const
  {
    while (!is_done())
    {
    }
  }
};

struct query_count
{
  long all;
  long sweep_allowance; // The sweep may add one for every 4 us that pass, so a slow machine makes more.
};

// The queries that it takes to finish the events in that order, each only once the one before has been noticed.
query_count queries_to_finish(const std::vector<std::size_t>& order)
{
  std::atomic<long> queries{0};
  std::atomic<std::size_t> finished{0};
  std::vector<counted_event> pending(order.size());
  for (counted_event& event : pending)
  {
    event.queries = &queries;
    events::on_done(event, [&](const std::exception_ptr& /*error*/) {
      const std::size_t next = finished + 1;
      if (next < order.size())
      {
        pending[order[next]].done = true;
      }
      ++finished;
    });
  }
  // Counted from the polling thread, so that the figure does not depend on how the threads are scheduled.
  const auto start = std::chrono::steady_clock::now();
  events::host_event go;
  go.signal();
  events::on_done(go, [&](const std::exception_ptr& /*error*/) {
    queries                = 0;
    pending[order[0]].done = true;
  });
  while (finished != order.size())
  {
    std::this_thread::yield();
  }
  return {queries, (std::chrono::steady_clock::now() - start) / std::chrono::microseconds{4}};
}

// The folders in /proc of the library's threads.
std::vector<std::filesystem::path> polling_threads()
{
  std::vector<std::filesystem::path> found;
  for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"})
  {
    std::string name;
    std::ifstream{task.path() / "comm"} >> name;
    if (name == "cuda-events")
    {
      found.push_back(task.path());
    }
  }
  return found;
}

// Its state, such as "S", and how often it has gone to sleep.
std::string activity_of(const std::filesystem::path& thread)
{
  std::string activity;
  std::ifstream status{thread / "status"};
  for (std::string line; std::getline(status, line);)
  {
    activity += line.rfind("State:", 0) == 0 || line.rfind("voluntary_ctxt", 0) == 0 ? line : "";
  }
  return activity;
}

// Callbacks that each start the next, for as long as this lives.
class callback_chains
{
public:
  explicit callback_chains(int count)
      : running_(count)
  {
    done_.signal();
    for (int chain = 0; chain < count; ++chain)
    {
      go_on();
    }
  }

  callback_chains(const callback_chains&)            = delete;
  callback_chains& operator=(const callback_chains&) = delete;

  ~callback_chains()
  {
    stopping_ = true;
    while (running_ != 0)
    {
      std::this_thread::yield();
    }
  }

  std::atomic<long> calls{0};

private:
  void go_on()
  {
    events::on_done(done_, [this](const std::exception_ptr& /*error*/) {
      ++calls;
      stopping_ ? static_cast<void>(--running_) : go_on();
    });
  }

  events::host_event done_;
  std::atomic<bool> stopping_{false};
  std::atomic<int> running_;
};

test::outcome end_program(const std::string& how)
{
  return test::run({test::beside_this_program("helper_on_done_exit"), how});
}
} // namespace

TEST_CASE_METHOD(test::fixture, "on_done calls back when each event finishes, in any order", "[on_done]")
{
  const cuda::stream slow{cuda::device_ref{0}};
  const cuda::stream fast{cuda::device_ref{0}};
  events::event_pool pool;
  events::polled_event polled{cuda::device_ref{0}};
  events::host_event host;
  test::gate gate{slow.get()};
  polled.record(slow);
  const cuda::event core{slow};

  call on_core{core};
  call on_lease{pool.record(slow)};
  call on_polled{polled};
  call on_host{host};
  call{events::basic_event<>{fast}}.get();
  call{events::basic_event<>{cuda::device_ref{0}}}.get(); // Never recorded.
  CHECK((on_core.is_held() && on_lease.is_held() && on_polled.is_held() && on_host.is_held()));
  CHECK(pool.idle() == 0);

  host.signal();
  on_host.get();
  gate.open();
  on_core.get();
  on_lease.get();
  on_polled.get();
  CHECK(pool.idle() == 1);
}

TEST_CASE_METHOD(test::fixture, "A callback may call CUDA, and on_done again", "[on_done]")
{
  const cuda::stream stream{cuda::device_ref{0}};
  std::promise<call> second;
  auto made = second.get_future();
  events::on_done(events::basic_event<>{stream}, [&, second = std::move(second)](const std::exception_ptr&) mutable {
    second.set_value(call{events::basic_event<>{stream}});
  });
  CHECK_NOTHROW(made.get().get());
}

TEST_CASE_METHOD(test::fixture, "Polling leaves another thread's global capture valid", "[on_done]")
{
  const cuda::stream held{cuda::device_ref{0}};
  const cuda::stream captured{cuda::device_ref{0}};
  events::polled_event polled{cuda::device_ref{0}};
  test::gate gate{held.get()};
  polled.record(held);
  call first{events::basic_event<>{held}};
  call second{polled};

  test::capture capture{captured.get()};
  CHECK(first.is_held());
  gate.open();
  first.get();
  second.get();
  CHECK(capture.end());
}

TEST_CASE_METHOD(test::fixture, "on_done hands over the error of an empty event", "[on_done]")
{
  CHECK_FAILS(call{events::basic_event<>{cuda::no_init}}.get(), cudaErrorInvalidResourceHandle, "the event is empty");
  CHECK_FAILS(call{events::polled_event{cuda::no_init}}.get(), cudaErrorInvalidResourceHandle, "the event is empty");
}

TEST_CASE("A kernel's fault reaches on_done through every kind, also while the thread is busy",
          "[on_done][no-sanitizer-fault]")
{
  test::needs_driver();
  if (test::ran_in_child())
  {
    return;
  }
  const cuda::stream stream{cuda::device_ref{0}};
  events::event_pool pool;
  events::polled_event polled{cuda::device_ref{0}};
  test::load_kernels(stream.get());
  test::gate gate{stream.get()};
  test::trap(stream.get());
  polled.record(stream);
  const cuda::event core{stream};
  call calls[] = {
    call{core}, call{core.get()}, call{events::basic_event<>{stream}}, call{pool.record(stream)}, call{polled}};
  gate.open();

  events::host_event done;
  done.signal();
  for (call& each : calls)
  {
    CHECK(test::eventually([&] {
      call{done}.get();
      return each.happens_within({});
    }));
    CHECK_FAILS(each.get(), test::any_status, "earlier GPU work failed");
  }
}

TEST_CASE_METHOD(test::fixture, "A trace shows on_done as a host wait for the record", "[on_done]")
{
  const cuda::stream stream{cuda::device_ref{0}};
  const events::recorder trace;
  call{events::basic_event<>{stream}}.get();
  const auto entries = trace.entries();
  REQUIRE(entries.size() == 2);
  const auto& wait = std::get<events::wait_entry>(entries[1]);
  CHECK((wait.on_host() && wait.completed));
  CHECK(wait.event_id == std::get<events::record_entry>(entries[0]).event_id);
}

TEST_CASE("A cancelled callback is destroyed without a call, and its event may go at once", "[on_done]")
{
  auto event = std::make_unique<events::host_event>();
  call cancelled{*event};
  CHECK(cancelled.pending.cancel());
  event.reset();
  CHECK_FALSE(cancelled.pending.cancel());
  CHECK_THROWS_AS(cancelled.get(), std::future_error); // The callback held the promise.
  CHECK_FALSE(events::pending_callback{}.cancel());
}

TEST_CASE("When cancel races the event, it says truly whether the callback runs", "[on_done]")
{
  for (int round = 0; round < 300; ++round)
  {
    events::host_event event;
    call raced{event};
    event.signal();
    for (int turn = 0; turn < round % 10; ++turn)
    {
      std::this_thread::yield();
    }
    if (raced.pending.cancel())
    {
      REQUIRE_THROWS_AS(raced.get(), std::future_error);
    }
    else
    {
      REQUIRE_NOTHROW(raced.get());
    }
  }
}

TEST_CASE("Events that finish one by one cost a fixed number of queries each", "[on_done]")
{
  constexpr std::size_t count = 10'000;
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  SECTION("oldest first") {}
  SECTION("newest first")
  {
    std::reverse(order.begin(), order.end());
  }
  SECTION("from the middle")
  {
    std::rotate(order.begin(), order.begin() + count / 2, order.end());
  }
  SECTION("four streams that took turns, one after another")
  {
    std::stable_sort(
      order.begin(), order.end(), [](std::size_t left, std::size_t right) { return left % 4 < right % 4; });
  }
  const query_count made = queries_to_finish(order);
  CHECK(made.all - made.sweep_allowance < static_cast<long>(40 * count)); // Full scans would take thousands for each.
}

TEST_CASE("Every event is noticed, in whatever order they finish", "[on_done]")
{
  std::vector<std::size_t> order(400);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937{1});
  CHECK(queries_to_finish(order).all >= static_cast<long>(order.size()));
}

TEST_CASE("Callbacks that start new ones keep no finished event waiting", "[on_done]")
{
  std::vector<events::host_event> idle(30);
  std::vector<call> calls(idle.begin(), idle.end());
  const callback_chains chains{GENERATE(64, 300)};
  REQUIRE(test::eventually([&] { return chains.calls > 10'000; }));
  for (const std::size_t index : {15, 7, 22})
  {
    idle[index].signal();
    CHECK(calls[index].happens_within(5s));
  }
  for (const call& each : calls)
  {
    each.pending.cancel();
  }
}

TEST_CASE("One polling thread starts on first use, and sleeps when nothing is pending", "[on_done]")
{
  if (test::ran_in_child())
  {
    return;
  }
  events::host_event event;
  event.signal();
  CHECK(polling_threads().empty());
  call{event}.get();
  call{event}.get();
  const auto threads = polling_threads();
  REQUIRE(threads.size() == 1);
  CHECK(test::eventually([&] {
    const std::string before = activity_of(threads[0]);
    return before.find("sleeping") != std::string::npos
        && test::never([&] { return activity_of(threads[0]) != before; });
  }));
  call{event}.get();
}

TEST_CASE("A program ends cleanly with callbacks pending", "[on_done]")
{
  // From main; from a callback; with a wait after the thread has ended; with a callback that keeps adding another.
  const std::string how = GENERATE("plain", "inside", "late", "gpu");
  if (how == "gpu")
  {
    test::needs_driver();
  }
  const test::outcome ended = end_program(how);
  CAPTURE(how, ended.output);
  CHECK(ended.status == 0);
}

TEST_CASE("A forked child can exit, or use on_done itself", "[on_done]")
{
  const test::outcome ended =
    test::run({test::beside_this_program("helper_on_done_exit"), "fork"},
              {"TSAN_OPTIONS=die_after_fork=0:atexit_sleep_ms=0", "ASAN_OPTIONS=detect_leaks=0"});
  CAPTURE(ended.output);
  CHECK(ended.status == 0);
}

TEST_CASE("A callback that throws ends the program with its message", "[on_done]")
{
  const test::outcome ended = end_program("throw");
  CHECK(ended.status == 128 + SIGABRT);
  CHECK_THAT(ended.output, Catch::Matchers::ContainsSubstring("the callback's own error"));
}

TEST_CASE("on_done sees a signal that is reset at once", "[on_done]")
{
  events::host_event go;
  go.signal();
  go.reset();
  const call called{go};
  CHECK(called.is_held());
  go.signal();
  go.reset();
  CHECK(called.happens_within(10s));
}
