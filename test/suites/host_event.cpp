// host_event.
#include <support/library.h>

#include <cuda_events/host_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/sync.h>

#include <atomic>
#include <future>
#include <stdexcept>

using events::host_event;
using test::streams_fixture;

TEST_CASE("A host_event is pending until signalled, and again after a reset", "[host_event]")
{
  host_event event;
  for (int round = 0; round < 2; ++round)
  {
    CHECK_FALSE(event.is_done());
    CHECK_FALSE(events::sync_for(event, 1ms));
    event.signal();
    event.signal();
    CHECK(event.is_done());
    event.sync();
    event.reset();
  }
}

TEST_CASE("A signal wakes every thread, and they see what was written before it", "[host_event]")
{
  host_event event;
  int message = 0;
  std::atomic<int> sum{0};
  test::on_threads(4, [&](int index) {
    if (index == 3)
    {
      message = 7;
      event.signal();
      return;
    }
    index == 0 ? static_cast<void>(events::sync_for(event, 1min)) : event.sync();
    sum += message;
  });
  CHECK(sum == 21);
}

TEST_CASE("The thread that a signal wakes may destroy the host_event at once", "[host_event]")
{
  for (int round = 0; round < 100; ++round)
  {
    auto event           = std::make_unique<host_event>();
    const auto signaller = std::async(std::launch::async, [&to_signal = *event] { to_signal.signal(); });
    event->sync();
    CHECK(event->is_done());
    event.reset();
    signaller.wait();
  }
}

TEST_CASE_METHOD(streams_fixture, "A host_event holds streams of any context until it is signalled", "[host_event]")
{
  const auto foreign = test::make_stream(test::other_context());
  host_event go;
  for (int round = 0; round < 3; ++round)
  {
    for (auto* const stream : {producer.get(), consumer.get(), foreign.get()})
    {
      events::wait(stream, go);
      CHECK(test::is_held(stream));
    }
    test::on_new_thread([&] { go.signal(); });
    events::wait(consumer, go);
    for (auto* const stream : {producer.get(), consumer.get(), foreign.get()})
    {
      CHECK(test::finishes(stream));
    }
    go.reset();
  }
}

TEST_CASE_METHOD(streams_fixture, "A signal that is reset at once still frees the stream that waited", "[host_event]")
{
  host_event go;
  test::gate gate{producer.get()};
  events::wait(producer, go);
  for (int round = 0; round < 20; ++round) // Enough to wrap a new counter.
  {
    go.signal();
    go.reset();
    events::wait(consumer, go);
  }
  CHECK(test::waits_for(gate, producer));
  CHECK(test::is_held(consumer.get()));
}

TEST_CASE_METHOD(streams_fixture, "A stream goes on when the host_event that it waits for ends", "[host_event]")
{
  test::gate gate{producer.get()}; // The stream reaches the wait only after the event has gone.
  host_event kept;
  SECTION("by an exception")
  {
    const auto fail = [&] {
      const host_event go;
      events::wait(producer, go);
      throw std::runtime_error{"before the signal"};
    };
    CHECK_THROWS_AS(fail(), std::runtime_error);
  }
  SECTION("by assignment")
  {
    events::wait(producer, kept);
    kept = host_event{};
  }
  // These may be given the same counter.
  events::wait(consumer, kept);
  const events::polled_event polled{consumer};
  CHECK(test::waits_for(gate, producer));
  CHECK(test::is_held(consumer.get()));
  CHECK_FALSE(polled.is_done());
}

TEST_CASE_METHOD(streams_fixture, "A host_event moves with its waiters, and an empty one throws", "[host_event]")
{
  host_event source;
  events::wait(producer, source);
  host_event target = std::move(source);
  CHECK(test::is_held(producer.get()));
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_FAILS(source.signal(), cudaErrorInvalidResourceHandle, "moved from");
  CHECK_FAILS(source.sync(), cudaErrorInvalidResourceHandle, "moved from");
  CHECK_FAILS(events::wait(consumer, source), cudaErrorInvalidResourceHandle, "moved from");
  // NOLINTEND(bugprone-use-after-move)
  target.signal();
  CHECK(test::finishes(producer.get()));
}

TEST_CASE_METHOD(streams_fixture, "A host function may signal a host_event", "[host_event]")
{
  host_event reached;
  events::wait(consumer, reached);
  test::gate gate{producer.get()};
  const test::context_scope current;
  CU_CALL(cuLaunchHostFunc, producer.get(), [](void* event) { static_cast<host_event*>(event)->signal(); }, &reached);
  CHECK(test::waits_for(gate, consumer));
  producer.sync();
  CHECK(reached.is_done());
}

TEST_CASE_METHOD(streams_fixture, "No signal is lost to a stream that is just beginning to wait", "[host_event]")
{
  for (int round = 0; round < 100; ++round)
  {
    host_event go;
    test::on_threads(3,
                     [&](int index) { index == 2 ? go.signal() : events::wait(index == 0 ? producer : consumer, go); });
    REQUIRE((test::finishes(producer.get()) && test::finishes(consumer.get())));
  }
}

TEST_CASE_METHOD(streams_fixture,
                 "A host_event refuses a capturing stream, and leaves the capture valid",
                 "[host_event]")
{
  const host_event go;
  test::capture capture{producer.get()};
  CHECK_FAILS(events::wait(producer, go), cudaErrorStreamCaptureUnsupported, "capturing");
  events::wait(consumer, go);
  CHECK(capture.end());
  CHECK(test::is_held(consumer.get()));
}

TEST_CASE_METHOD(test::fixture, "One host_event holds streams before and after a reset", "[host_event]")
{
  if (test::ran_in_child())
  {
    return;
  }
  host_event go;
  for (int life = 0; life < 2; ++life)
  {
    events::wait(cudaStreamPerThread, go);
    CHECK(test::is_held(cudaStreamPerThread));
    go.signal();
    CHECK(test::finishes(cudaStreamPerThread));
    go.reset();
    test::reset_device();
  }
}

TEST_CASE("A thread asleep in sync goes on when its host_event is destroyed", "[host_event]")
{
  std::optional<host_event> event{std::in_place};
  const auto& state = events::detail::access::state(*event);
  auto sleeper      = std::async(std::launch::async, [&] { state.sync(); });
  REQUIRE(test::eventually([&] { return state.has_waiters(); }));
  event.reset();
  CHECK(sleeper.wait_for(10s) == std::future_status::ready);
}

TEST_CASE("A polling wait sees a signal that is reset at once", "[host_event]")
{
  // Signals and resets whenever it is polled, so that the host_event is never seen done.
  struct pulse
  {
    host_event* target;

    [[nodiscard]] bool is_done() const
    {
      target->signal();
      target->reset();
      return false;
    }
    void sync() const {}
  };
  host_event event;
  const pulse other{&event};
  CHECK(events::sync_any_for(std::tie(other, event), 10s) == 1U);
  CHECK_FALSE(events::sync_any_for(std::tie(event), 1ms));
  CHECK_FALSE(events::sync_for(event, 1ms));
}
