// when_done, on whichever sender library the build chose. test/suites/on_done.cpp covers the polling thread.

#include <cuda_events/sender.h>

#include <cuda_events/basic_event.h>
#include <cuda_events/host_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>

#include <support/support.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <thread>

namespace
{
namespace events = cuda_events;
namespace ex     = cuda_events::detail::execution;

enum class ending
{
  pending,
  value,
  error,
  stopped,
};

struct verdict
{
  std::atomic<ending> how{ending::pending};
  std::atomic<int> completions{0};
  std::exception_ptr error;
  std::thread::id thread;
  ex::inplace_stop_source stop;

  void complete(ending with)
  {
    thread = std::this_thread::get_id();
    ++completions;
    how = with;
  }

  bool is_over() const
  {
    return how != ending::pending;
  }

  ending await() const
  {
    static_cast<void>(test::eventually([this] { return is_over(); }));
    return how;
  }
};

struct environment
{
  ex::inplace_stop_token token;

  CUDA_EVENTS_HOST_DEVICE ex::inplace_stop_token query(ex::get_stop_token_t /*tag*/) const noexcept
  {
    return token;
  }
};

struct receiver
{
  using receiver_concept = ex::receiver_t;
  verdict* result;

  void set_value() && noexcept
  {
    result->complete(ending::value);
  }

  void set_error(std::exception_ptr error) && noexcept
  {
    result->error = std::move(error);
    result->complete(ending::error);
  }

  void set_stopped() && noexcept
  {
    result->complete(ending::stopped);
  }

  CUDA_EVENTS_HOST_DEVICE environment get_env() const noexcept
  {
    return {result->stop.get_token()};
  }
};

// A started when_done. It stops the operation, and waits for that, before it goes.
template <class Event>
class waiting : public verdict
{
public:
  explicit waiting(Event&& event)
      : operation_(ex::connect(events::when_done(std::forward<Event>(event)), receiver{this}))
  {
    ex::start(operation_);
  }

  ~waiting()
  {
    stop.request_stop();
    await();
  }

private:
  ex::connect_result_t<decltype(events::when_done(std::declval<Event>())), receiver> operation_;
};

template <class Event>
waiting(Event&&) -> waiting<Event>;

template <class Event>
void check_completes_after(test::gate& gate, Event&& event)
{
  const waiting wait{std::forward<Event>(event)};
  CHECK(test::never([&] { return wait.is_over(); }));
  gate.open();
  CHECK(wait.await() == ending::value);
  CHECK(wait.thread != std::this_thread::get_id());
}

void check_error(const verdict& wait, int status, const char* cause)
{
  REQUIRE(wait.await() == ending::error);
  CHECK_FAILS(std::rethrow_exception(wait.error), status, cause);
}

// Host code for nvcc too, where CCCL would call a lambda from a function that also exists on the device.
struct thread_id
{
  std::thread::id operator()() const noexcept
  {
    return std::this_thread::get_id();
  }
};
} // namespace

TEST_CASE_METHOD(test::fixture, "when_done gives a value once the stream reaches an event of any kind", "[sender]")
{
  const auto stream = test::make_stream();
  events::event_pool pool;
  events::basic_event<> plain{cuda::device_ref{0}};
  events::polled_event polled{cuda::device_ref{0}};
  test::gate gate{stream.get()};
  plain.record(stream.get());
  polled.record(stream.get());

  SECTION("borrowed")
  {
    check_completes_after(gate, plain);
    CHECK(plain);
  }
  SECTION("a raw handle")
  {
    check_completes_after(gate, plain.get());
  }
  SECTION("a lease")
  {
    check_completes_after(gate, pool.record(stream.get()));
  }
  SECTION("polled")
  {
    check_completes_after(gate, polled);
  }
}

TEST_CASE_METHOD(test::fixture, "when_done owns an rvalue until its operation is destroyed", "[sender]")
{
  const auto stream = test::make_stream();
  events::event_pool pool;
  {
    const waiting wait{pool.record(stream.get())};
    CHECK(wait.await() == ending::value);
    CHECK(pool.idle() == 0);
  }
  CHECK(pool.idle() == 1);
}

TEST_CASE("when_done stops when asked, before or after it starts", "[sender]")
{
  const events::host_event never_signalled;
  waiting late{never_signalled};
  late.stop.request_stop();
  CHECK(late.await() == ending::stopped);

  events::host_event signalled;
  signalled.signal();
  verdict early;
  early.stop.request_stop();
  auto operation = ex::connect(events::when_done(signalled), receiver{&early});
  ex::start(operation);
  CHECK(early.await() == ending::stopped);
}

TEST_CASE("when_done completes exactly once when a stop races the event", "[sender]")
{
  for (int round = 0; round < 20; ++round)
  {
    std::deque<events::host_event> signals(50);
    std::deque<waiting<events::host_event&>> waits;
    for (events::host_event& signal : signals)
    {
      waits.emplace_back(signal);
    }
    test::on_threads(2, [&](int thread) {
      for (std::size_t index = 0; index < waits.size(); ++index)
      {
        thread == 0 ? signals[index].signal() : static_cast<void>(waits[index].stop.request_stop());
      }
    });
    for (const auto& wait : waits)
    {
      const ending how = wait.await();
      REQUIRE((how == ending::value || how == ending::stopped));
      REQUIRE(wait.completions == 1);
    }
  }
}

TEST_CASE_METHOD(test::fixture, "when_done gives an error for an empty event", "[sender]")
{
  check_error(waiting{events::basic_event<>{cuda::no_init}}, cudaErrorInvalidResourceHandle, "the event is empty");
}

TEST_CASE("when_done gives a kernel's fault as an error", "[sender][no-sanitizer-fault]")
{
  test::needs_driver();
  if (test::ran_in_child())
  {
    return;
  }
  const auto stream = test::make_stream();
  events::basic_event<> plain{cuda::device_ref{0}};
  events::polled_event polled{cuda::device_ref{0}};
  test::load_kernels(stream.get());
  test::gate gate{stream.get()};
  test::trap(stream.get());
  plain.record(stream.get());
  polled.record(stream.get());
  const waiting first{plain};
  const waiting second{polled};
  gate.open();
  check_error(first, test::any_status, "earlier GPU work failed");
  check_error(second, test::any_status, "earlier GPU work failed");
}

TEST_CASE("when_done composes with the library's algorithms, and a sender that borrows can run twice", "[sender]")
{
  events::host_event first;
  events::host_event second;
  first.signal();
  second.signal();
  const auto borrowing = events::when_done(first);
  CHECK(ex::sync_wait(borrowing).has_value());

  auto both           = ex::when_all(borrowing, events::when_done(std::move(second)));
  const auto [thread] = *ex::sync_wait(ex::then(std::move(both), thread_id{}));
  CHECK(thread != std::this_thread::get_id());
}

TEST_CASE("Exit ends cleanly, and does not complete a pending when_done", "[sender]")
{
  if (test::ran_in_child())
  {
    return;
  }
  static verdict result;
  static const events::host_event never_signalled;
  // Before the polling thread starts, and so run after it has ended.
  REQUIRE(std::atexit([] {
            if (result.how != ending::pending)
            {
              std::_Exit(1);
            }
          })
          == 0);
  static auto operation = ex::connect(events::when_done(never_signalled), receiver{&result});
  ex::start(operation);
}
