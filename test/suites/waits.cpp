// <cuda_events/sync.h>.
#include <support/library.h>

#include <cuda_events/basic_event.h>
#include <cuda_events/host_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <array>
#include <limits>
#include <list>

using test::streams_fixture;
using timed_event = events::basic_event<events::flags::timing>;

namespace
{
//! A user's own kind, with no handle to give.
struct wrapped_event
{
  // Names that the library also uses inside.
  static int state()
  {
    return 0;
  }
  static std::string subject()
  {
    return "mine";
  }
  static void check_failure()
  {
    FAIL("a member of the user's was taken for a hook");
  }

  events::basic_event<> inner{test::device};

  void record(cuda::stream_ref stream) const
  {
    inner.record(stream);
  }
  void enqueue_wait(cuda::stream_ref stream) const
  {
    events::wait(stream, inner);
  }
  void sync() const
  {
    inner.sync();
  }
  [[nodiscard]] bool is_done() const
  {
    return inner.is_done();
  }
};
} // namespace

TEST_CASE_METHOD(streams_fixture, "A wait or sync over a mix of kinds waits for each of them", "[sync]")
{
  STATIC_CHECK(events::is_event_v<wrapped_event> && !events::is_event_v<cuda::stream>);
  const int slow     = GENERATE(0, 1, 2, 3, 4);
  const bool on_host = GENERATE(false, true);
  CAPTURE(slow, on_host);
  const cuda::stream idle{test::device};
  const auto stream_of = [&](int index) { return index == slow ? producer.get() : idle.get(); };
  const auto raw       = test::make_event(); // Its get() makes it an event too.
  const cuda::event core{test::device};
  events::polled_event polled{test::device};
  wrapped_event own;
  events::event_pool pool;
  test::gate gate{producer.get()};
  events::record(stream_of(0), raw.get());
  events::record(stream_of(1), core, "a label");
  events::record(stream_of(2), polled);
  events::record(stream_of(3), own);
  if (on_host)
  {
    gate.open_soon(3ms);
    events::sync(raw.get(), core, polled, own, pool.record(stream_of(4)));
    CHECK(gate.is_open());
  }
  else
  {
    events::wait(consumer, raw, core, polled, own, pool.record(stream_of(4)));
    CHECK(test::waits_for(gate, consumer));
  }
}

TEST_CASE_METHOD(streams_fixture, "An event that was never recorded counts as done", "[sync]")
{
  const events::basic_event<> basic{test::device};
  const events::polled_event polled{test::device};
  CHECK((events::is_done(basic) && events::is_done(polled)));
  CHECK((events::sync_for(basic, 0s) && events::sync_for(polled, 0s)));
  events::sync(basic, polled);
  events::wait(consumer, basic, polled);
  events::wait(consumer);
  CHECK(test::finishes(consumer.get()));
}

TEST_CASE_METHOD(streams_fixture, "A deadline wait gives up no sooner than its deadline", "[sync]")
{
  using clock = std::chrono::steady_clock;
  const test::gate gate{producer.get()};
  const cuda::event event{producer};
  const auto begin = clock::now();
  CHECK_FALSE(events::sync_for(event, 2ms));
  CHECK(clock::now() - begin >= 2ms);
  CHECK_FALSE(events::sync_for(event, cuda::std::chrono::microseconds{2000}));
  CHECK_FALSE(events::sync_for(event, std::chrono::duration<double>{0.002}));
  CHECK(clock::now() - begin >= 6ms);
  const auto deadline = clock::now() + 2ms;
  CHECK_FALSE(events::sync_until(event, deadline));
  CHECK(clock::now() >= deadline);
  CHECK_FALSE(events::sync_until(event, std::chrono::system_clock::now() + 1ms));
  CHECK_FALSE(events::sync_until(event, cuda::std::chrono::system_clock::now() + cuda::std::chrono::milliseconds{1}));
}

TEST_CASE_METHOD(streams_fixture, "A deadline that has passed only looks", "[sync]")
{
  const bool done = GENERATE(false, true);
  test::gate gate{producer.get()};
  const cuda::event event{producer};
  if (done)
  {
    gate.open();
    event.sync();
  }
  CHECK(events::sync_for(event, 0s) == done);
  CHECK(events::sync_for(event, -1s) == done);
  CHECK(events::sync_for(event, std::chrono::hours::min()) == done);
  CHECK(events::sync_for(event, std::chrono::duration<double>{std::numeric_limits<double>::quiet_NaN()}) == done);
  CHECK(events::sync_until(event, std::chrono::steady_clock::time_point::min()) == done);
  CHECK(events::sync_any_for({event}, -1s).has_value() == done);
}

TEST_CASE_METHOD(streams_fixture,
                 "The largest durations and time points wait indefinitely, and do not overflow",
                 "[sync]")
{
  const auto outlasts_gate = [&](const std::function<bool(const cuda::event&)>& wait) {
    test::gate gate{producer.get()};
    const cuda::event event{producer};
    gate.open_soon(3ms);
    return wait(event);
  };
  using namespace std::chrono;
  CHECK(outlasts_gate([](auto& e) { return events::sync_for(e, nanoseconds::max()); }));
  CHECK(outlasts_gate([](auto& e) { return events::sync_for(e, hours::max()); }));
  CHECK(outlasts_gate([](auto& e) { return events::sync_for(e, duration<double>::max()); }));
  CHECK(outlasts_gate([](auto& e) { return events::sync_for(e, cuda::std::chrono::seconds::max()); }));
  CHECK(outlasts_gate([](auto& e) { return events::sync_until(e, steady_clock::time_point::max()); }));
  CHECK(outlasts_gate([](auto& e) { return events::sync_until(e, time_point<system_clock, hours>::max()); }));
  CHECK(outlasts_gate([](auto& e) { return events::sync_any_for({e}, hours::max()).has_value(); }));
}

TEST_CASE_METHOD(streams_fixture, "sync_any gives the event that finishes, whichever it is", "[sync]")
{
  const std::size_t fast = GENERATE(0, 1, 2);
  const test::gate slow{producer.get()};
  test::gate quick{consumer.get()};
  std::list<events::basic_event<>> pending;
  for (std::size_t index = 0; index < 3; ++index)
  {
    pending.emplace_back(index == fast ? consumer : producer);
  }
  CHECK_FALSE(events::sync_any_for(pending, 1ms).has_value());
  quick.open_soon(3ms);
  CHECK(events::sync_any(pending) == fast);
  CHECK(events::sync_any_for(pending, 0s).value_or(99) == fast);
}

TEST_CASE("sync_any gives the lowest of several, and has stated results for an empty range", "[sync]")
{
  std::array<events::host_event, 3> three;
  three[2].signal();
  three[1].signal();
  CHECK(events::sync_any(three) == 1);
  const std::vector<cuda::event_ref> none;
  CHECK_FAILS(events::sync_any(none), cudaErrorInvalidValue, "empty");
  CHECK_FALSE(events::sync_any_for(none, std::chrono::hours::max()).has_value());
}

TEST_CASE_METHOD(streams_fixture, "elapsed waits and try_elapsed does not, over any timed kinds", "[sync]")
{
  events::event_pool pool;
  const cuda::timed_event start{consumer};
  start.sync();
  test::gate gate{producer.get()};
  const auto end = pool.record<events::flags::timing>(producer);
  CHECK_FALSE(events::try_elapsed(start, end).has_value());
  CHECK_FALSE(events::try_elapsed(end, start).has_value());
  gate.open_soon(5ms);
  const bool reversed                       = GENERATE(false, true);
  const cuda::std::chrono::nanoseconds time = reversed ? -events::elapsed(end, start) : events::elapsed(start, end);
  CHECK(time.count() > 4'000'000);
  CHECK(events::try_elapsed(start, end).value().count() == time.count());
}

TEST_CASE_METHOD(streams_fixture, "elapsed names what is wrong, without waiting for the other event", "[sync]")
{
  const auto foreign = test::make_stream(test::other_context());
  const timed_event of_other_context{cuda::stream_ref{foreign.get()}};
  const timed_event unrecorded{test::device};
  const timed_event finished{consumer};
  const events::basic_event<> untimed{consumer};
  events::sync(of_other_context, untimed);
  const events::basic_event_ref<events::flags::timing> falsely_timed{untimed.get()};
  CHECK_FAILS(events::elapsed(finished, of_other_context), test::any_status, "different devices or contexts");
  CHECK_FAILS(events::elapsed(falsely_timed, finished), test::any_status, "timing off");
  CHECK_FAILS(events::try_elapsed(finished, unrecorded), test::any_status, "never recorded");
  const test::gate gate{producer.get()};
  CHECK_FAILS(events::elapsed(unrecorded, timed_event{producer}), test::any_status, "never recorded");
}

TEST_CASE_METHOD(streams_fixture, "elapsed leaves a global capture valid", "[sync]")
{
  const timed_event start{producer};
  const timed_event end{producer};
  test::capture capture{consumer.get()};
  CHECK(events::elapsed(start, end).count() >= 0);
  CHECK(events::try_elapsed(start, end).has_value());
  CHECK(capture.end());
}

TEST_CASE_METHOD(streams_fixture,
                 "External records time a captured kernel at each replay; plain ones are edges",
                 "[sync]")
{
  const timed_event start{test::device};
  const timed_event end{test::device};
  const events::basic_event<> edge{test::device};
  test::load_kernels(producer.get());
  test::capture capture{producer.get()};
  events::record(producer, events::external, start);
  events::record(producer, edge);
  events::wait(consumer, edge);
  test::spin(consumer.get(), 1ms);
  events::record(consumer, edge);
  events::wait(producer, edge);
  events::record(producer, events::external, end, "a label");
  REQUIRE(capture.end());
  CHECK(capture.count_nodes(CU_GRAPH_NODE_TYPE_EVENT_RECORD) == 2);
  CHECK(capture.count_nodes(CU_GRAPH_NODE_TYPE_WAIT_EVENT) == 0);
  for (int replay = 0; replay < 3; ++replay)
  {
    const timed_event before{producer};
    capture.replay();
    CHECK(events::elapsed(start, end).count() > 900'000);
    CHECK(events::elapsed(before, start).count() >= 0);
  }
}

TEST_CASE_METHOD(streams_fixture, "An external wait holds each replay for the latest record", "[sync]")
{
  const events::basic_event<> input{test::device};
  test::load_kernels(consumer.get());
  test::capture capture{consumer.get()};
  events::wait(consumer, events::external, input);
  test::spin(consumer.get(), 1us);
  REQUIRE(capture.end());
  CHECK(capture.count_nodes(CU_GRAPH_NODE_TYPE_WAIT_EVENT) == 1);
  capture.replay();
  REQUIRE(test::finishes(consumer.get()));
  for (int replay = 0; replay < 2; ++replay)
  {
    test::gate gate{producer.get()};
    input.record(producer);
    capture.replay();
    CHECK(test::waits_for(gate, consumer));
  }
}

TEST_CASE_METHOD(streams_fixture, "Outside a capture, external changes nothing", "[sync]")
{
  const cuda::event event{test::device};
  test::gate gate{producer.get()};
  events::record(producer, events::external, event);
  events::wait(consumer, events::external, event);
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "Misusing an event in a capture points to external", "[sync]")
{
  const timed_event event{producer};
  const test::capture capture{producer.get()};
  SECTION("a plain wait for older work")
  {
    CHECK_FAILS(events::wait(producer, event), cudaErrorStreamCaptureIsolation, "external");
  }
  SECTION("a host wait for a captured record")
  {
    event.record(producer);
    CHECK_FAILS(events::sync_for(event, 1s), cudaErrorCapturedEvent, "external");
    CHECK_FAILS(events::sync(event), test::any_status, "capture");
  }
}

TEST_CASE_METHOD(test::fixture,
                 "is_implicitly_synchronized is symmetric, and right for every pair of streams",
                 "[sync]")
{
  auto* const here = test::primary_context();
  const std::array<test::raw_stream, 4> made{test::make_stream(here, CU_STREAM_DEFAULT),
                                             test::make_stream(here, CU_STREAM_DEFAULT),
                                             test::make_stream(here),
                                             test::make_stream(test::other_context(), CU_STREAM_DEFAULT)};
  const std::array<cudaStream_t, 7> streams{
    nullptr, cudaStreamLegacy, cudaStreamPerThread, made[0].get(), made[1].get(), made[2].get(), made[3].get()};
  using table = std::array<std::string, 7>;
  // Null, legacy, per-thread, two blocking streams, a non-blocking one, and a blocking one of the other context.
  const table at_home{"xxxxx..", "xxxxx..", "xxx....", "xx.x...", "xx..x..", ".....x.", "......x"};
  const table abroad{"xxx...x", "xxx...x", "xxx....", "...x...", "....x..", ".....x.", "xx....x"};
  const auto answers = [&] {
    table found;
    for (std::size_t row = 0; row < streams.size(); ++row)
    {
      for (auto* const column : streams)
      {
        found.at(row) += events::is_implicitly_synchronized(streams.at(row), column) ? 'x' : '.';
      }
    }
    return found;
  };
  CHECK(answers() == at_home);
  const test::context_scope home{here};
  CHECK(answers() == at_home);
  const test::context_scope away{test::other_context()};
  CHECK(answers() == abroad);
}

TEST_CASE_METHOD(streams_fixture, "is_implicitly_synchronized leaves a capture valid", "[sync]")
{
  test::capture capture{producer.get()};
  CHECK(events::is_implicitly_synchronized(producer, producer));
  CHECK_FALSE(events::is_implicitly_synchronized(producer, consumer));
  CHECK_FAILS(
    events::is_implicitly_synchronized(producer, cudaStreamLegacy), cudaErrorStreamCaptureUnsupported, "capturing");
  CHECK(capture.end());
}

TEST_CASE_METHOD(streams_fixture, "The first of many may be of any kind", "[waits]")
{
  const test::gate gate{producer.get()};
  const events::polled_event work{producer};
  const cuda::event more{producer};
  events::host_event cancelled;
  CHECK_FALSE(events::sync_any_for(std::tie(work, more, cancelled), 1ms));
  cancelled.signal();
  CHECK(events::sync_any(work, more, cancelled) == 2);
}

TEST_CASE_METHOD(streams_fixture, "A graph is not left with a temporary event", "[waits]")
{
  events::event_pool pool;
  events::wait(consumer, events::external, pool.record(producer));
  events::record(consumer, events::external, timed_event{test::device});
  test::capture capture{consumer.get()};
  CHECK_FAILS(events::wait(consumer, events::external, pool.record(producer)), cudaErrorInvalidValue, "temporary");
  CHECK_FAILS(
    events::record(consumer, events::external, timed_event{test::device}), cudaErrorInvalidValue, "temporary");
  CHECK(capture.end());
}

TEST_CASE_METHOD(streams_fixture, "status_of gives the status of either core's errors", "[waits]")
{
  const auto foreign = test::make_stream(test::other_context());
  try
  {
    cuda::event{producer}.record(foreign.get());
    FAIL("an event was recorded in another context");
  }
  catch (const cuda::cuda_error& error)
  {
    CHECK(events::status_of(error) == cudaErrorInvalidResourceHandle);
  }
}
