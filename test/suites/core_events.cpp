// cuda::event_ref, cuda::event and cuda::timed_event.
#include <support/library.h>

#include <cuda/std/chrono>
#if __has_include(<cuda/std/optional>) && defined(CCCL_VERSION)
#  include <cuda/std/optional>
#  define HAS_CUDA_OPTIONAL
#endif

#include <cmath>

using test::streams_fixture;

TEST_CASE_METHOD(streams_fixture, "A view records, queries and waits for a raw event, and does not own it", "[core]")
{
  const auto raw = test::make_event();
  {
    const cuda::event_ref view = raw.get();
    CHECK(view.get() == raw.get());
    test::gate gate{producer.get()};
    view.record(producer);
    CHECK_FALSE(view.is_done());
    CHECK(CU_TRY(cuEventQuery, raw.get()) == CUDA_ERROR_NOT_READY);
    gate.open_soon();
    view.sync();
    CHECK(gate.is_open());
    CHECK(view.is_done());
  }
  CHECK(CU_TRY(cuEventQuery, raw.get()) == CUDA_SUCCESS);
}

TEST_CASE_METHOD(test::fixture, "Events compare by handle, with each other and with raw handles", "[core]")
{
  const cuda::event one{test::device};
  const cuda::event other{test::device};
  const cuda::event_ref view = one;
  CHECK((view == one && view != other));
  CHECK((view == one.get() && one.get() == view));
  CHECK((view != other.get() && other.get() != view));
  CHECK(static_cast<bool>(view));
  CHECK_FALSE(static_cast<bool>(cuda::event_ref{cudaEvent_t{}}));
  STATIC_CHECK(sizeof(cuda::event_ref) == sizeof(cudaEvent_t));
  STATIC_CHECK(sizeof(cuda::timed_event) == sizeof(cudaEvent_t));
}

TEST_CASE_METHOD(streams_fixture, "An event made from a stream is recorded; one made from a device is not", "[core]")
{
  test::gate gate{producer.get()};
  CHECK_FALSE(cuda::event{producer}.is_done());
  CHECK_FALSE(cuda::timed_event{producer}.is_done());
  CHECK_FALSE(producer.record_event().is_done());
  CHECK_FALSE(producer.record_timed_event().is_done());
  const cuda::event unrecorded{test::device};
  CHECK(unrecorded.is_done());
  unrecorded.sync();
  consumer.wait(unrecorded);
  CHECK(test::finishes(consumer.get()));
}

TEST_CASE_METHOD(test::simulated_fixture, "The core's event flags reach the driver", "[core]")
{
  using cuda::event_flags;
  const cuda::stream stream{test::device};
  const auto flags_of = [](const auto& make) {
    const test::call_log log;
    static_cast<void>(make());
    return test::created_flags(log);
  };
  constexpr unsigned untimed  = CU_EVENT_DISABLE_TIMING;
  constexpr unsigned blocking = CU_EVENT_BLOCKING_SYNC;
  CHECK(flags_of([&] { return cuda::event{stream}; }) == untimed);
  CHECK(flags_of([&] { return cuda::timed_event{stream}; }) == 0);
  CHECK(flags_of([&] { return stream.record_event(event_flags::blocking_sync); }) == (untimed | blocking));
  CHECK(flags_of([&] { return stream.record_timed_event(event_flags::blocking_sync); }) == blocking);
  CHECK(flags_of([] { return cuda::timed_event{test::device, event_flags::blocking_sync}; }) == blocking);
  CHECK(flags_of([] { return cuda::event{test::device, event_flags::blocking_sync | event_flags::interprocess}; })
        == (untimed | blocking | CU_EVENT_INTERPROCESS));
}

TEST_CASE_METHOD(test::simulated_fixture, "Record, query, sync and wait are one driver call each", "[core]")
{
  const cuda::stream stream{test::device};
  const cuda::event event{stream};
  const test::call_log log;
  event.record(stream);
  event.sync();
  CHECK(event.is_done());
  stream.wait(event);
  CHECK(log.names()
        == std::vector<std::string>{"cuEventRecord", "cuEventSynchronize", "cuEventQuery", "cuStreamWaitEvent"});
}

TEST_CASE_METHOD(test::simulated_fixture, "An empty event is made and destroyed without a driver call", "[core]")
{
  cuda::event moved_from{test::device};
  cuda::timed_event released{test::device};
  const cuda::event keeper = std::move(moved_from);
  const auto adopter       = cuda::timed_event::from_native_handle(released.release());
  const test::call_log log;
  {
    const cuda::event first        = std::move(moved_from); // NOLINT(bugprone-use-after-move)
    const cuda::timed_event second = std::move(released);
    const cuda::event third{cuda::no_init};
    const cuda::timed_event fourth{cuda::no_init};
    CHECK_FALSE((first || second || third || fourth));
  }
  CHECK(log.names().empty());
  CHECK((keeper && adopter));
}

TEST_CASE_METHOD(test::simulated_fixture, "Assigning over a live event destroys its handle once", "[core]")
{
  cuda::timed_event target{test::device};
  cuda::timed_event source{test::device};
  auto* const old_handle = target.get();
  auto* const new_handle = source.get();
  const test::call_log log;
  target = std::move(source);
  CHECK(target.get() == new_handle);
  CHECK(source.get() == nullptr); // NOLINT(bugprone-use-after-move)
  auto& same = target;
  target     = std::move(same);
  CHECK(target.get() == new_handle);
  REQUIRE(log.names() == std::vector<std::string>{"cuEventDestroy"});
  CHECK(log.calls("cuEventDestroy")[0].arguments[0] == test::word(old_handle));
}

TEST_CASE_METHOD(streams_fixture, "A wait keeps its meaning when the event is recorded again or destroyed", "[core]")
{
  const cuda::stream idle{test::device};
  test::gate gate{producer.get()};
  {
    const cuda::event event{producer};
    consumer.wait(event);
    event.record(idle);
    event.sync();
  }
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "Subtracting finished events gives the signed time between them", "[core]")
{
  test::load_kernels(producer.get());
  const cuda::timed_event start{producer};
  test::spin(producer.get(), 2ms);
  const cuda::timed_event end{producer};
  end.sync();
  STATIC_CHECK(std::is_same_v<decltype(end - start), cuda::std::chrono::nanoseconds>);
  CHECK((end - start).count() > 1'900'000);
  CHECK((start - end).count() == -(end - start).count());
  CHECK((end - end).count() == 0); // NOLINT(misc-redundant-expression)
}

TEST_CASE_METHOD(streams_fixture, "Subtraction waits for whichever event is pending", "[core]")
{
  test::needs_our_core();
  const cuda::timed_event early{consumer};
  early.sync();
  test::gate gate{producer.get()};
  const cuda::timed_event late{producer};
  gate.open_soon(5ms);
  const bool reversed = GENERATE(false, true);
  CHECK((reversed ? -(early - late) : late - early).count() > 4'000'000);
}

TEST_CASE_METHOD(streams_fixture, "Subtraction rounds the driver's time to the nearest nanosecond", "[core]")
{
  test::needs_our_core();
  for (int round = 0; round < 20; ++round)
  {
    const cuda::timed_event start{producer};
    const cuda::timed_event end{producer};
    const auto ours    = (end - start).count();
    float milliseconds = 0;
    CU_CALL(cuEventElapsedTime, &milliseconds, start.get(), end.get());
    CHECK(std::abs(static_cast<double>(ours) - (milliseconds * 1e6)) <= 0.5);
  }
}

TEST_CASE_METHOD(streams_fixture, "A subtraction that cannot work names the cause", "[core]")
{
  test::needs_our_core();
  const cuda::timed_event good{producer};
  const auto check_both_ways = [&](const cuda::timed_event& bad, const char* cause) {
    CHECK_FAILS(good - bad, test::any_status, cause);
    CHECK_FAILS(bad - good, test::any_status, cause);
  };
  SECTION("never recorded")
  {
    check_both_ways(cuda::timed_event{test::device}, "never recorded");
  }
  SECTION("another context")
  {
    const auto foreign = test::make_stream(test::other_context());
    check_both_ways(cuda::timed_event{cuda::stream_ref{foreign.get()}}, "different devices or contexts");
  }
  SECTION("adopted without timing")
  {
    check_both_ways(cuda::timed_event::from_native_handle(cuda::event{producer}.release()), "timing off");
  }
  SECTION("recorded plainly in a capture")
  {
    test::capture capture{consumer.get()};
    const cuda::timed_event captured{consumer};
    REQUIRE(capture.end());
    check_both_ways(captured, "capture");
  }
  SECTION("empty")
  {
    check_both_ways(cuda::timed_event{cuda::no_init}, "moved from");
  }
}

TEST_CASE_METHOD(streams_fixture, "Misusing an event names the operation, the error and the cause", "[core]")
{
  test::needs_our_core();
  const auto foreign = test::make_stream(test::other_context());
  cuda::event event{test::device};
  CHECK_FAILS(event.record(foreign.get()), cudaErrorInvalidResourceHandle, "different devices");
  CHECK_FAILS(
    event.record(foreign.get()), cudaErrorInvalidResourceHandle, "record an event: CUDA_ERROR_INVALID_HANDLE");
  CHECK_FAILS(cuda::timed_event(test::device, cuda::event_flags::interprocess), cudaErrorInvalidValue, "interprocess");
  CHECK_FAILS(producer.record_timed_event(cuda::event_flags::interprocess), cudaErrorInvalidValue, "interprocess");

  const cuda::event_ref empty = (event = cuda::event{cuda::no_init});
  CHECK_FAILS(empty.record(producer), cudaErrorInvalidResourceHandle, "moved from");
  CHECK_FAILS(empty.sync(), cudaErrorInvalidResourceHandle, "moved from");
  CHECK_FAILS(empty.is_done(), cudaErrorInvalidResourceHandle, "moved from");
  CHECK_FAILS(producer.wait(empty), cudaErrorInvalidResourceHandle, "moved from");
}

TEST_CASE_METHOD(streams_fixture, "Either core's errors are caught as cuda_error", "[core]")
{
  const auto foreign = test::make_stream(test::other_context());
  CHECK_THROWS_AS(cuda::event{test::device}.record(foreign.get()), cuda::cuda_error);
}

TEST_CASE_METHOD(streams_fixture, "An event made from a stream belongs to that stream's context", "[core]")
{
  const auto foreign = test::make_stream(test::other_context());
  const test::context_scope current;
  test::gate gate{foreign.get()};
  const cuda::event event{cuda::stream_ref{foreign.get()}};
  CHECK(test::current_context() == test::primary_context());
  consumer.wait(event);
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "A host query or wait on a captured event says that it was captured", "[core]")
{
  test::needs_our_core();
  test::capture capture{producer.get()};
  const cuda::event event{producer};
  if (GENERATE(false, true))
  {
    REQUIRE(capture.end());
  }
  CHECK_FAILS(event.is_done(), test::any_status, "capture");
  CHECK_FAILS(event.sync(), test::any_status, "capture");
}

#ifdef HAS_CUDA_OPTIONAL
TEST_CASE_METHOD(streams_fixture, "An optional event can stand for the work that a stream still has", "[core]")
{
  const auto outstanding = [](cuda::stream_ref stream) -> cuda::std::optional<cuda::event> {
    if (stream.is_done())
    {
      return cuda::std::nullopt;
    }
    return cuda::event{stream};
  };
  CHECK_FALSE(outstanding(producer).has_value());
  const test::gate gate{producer.get()};
  const auto pending = outstanding(producer);
  REQUIRE(pending.has_value());
  CHECK_FALSE(pending->is_done());
}
#endif
