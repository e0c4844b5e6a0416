// What is special to polled_event. every_kind.cpp has the rest.
#include <support/library.h>

#include <cuda_events/polled_event.h>
#include <cuda_events/sync.h>

#include <algorithm>
#include <array>
#include <deque>

using events::polled_event;
using test::streams_fixture;

TEST_CASE_METHOD(test::simulated_fixture, "Querying a polled_event makes no driver call", "[polled]")
{
  const cuda::stream stream{test::device};
  test::gate gate{stream.get()};
  const polled_event event{stream};
  const test::call_log log;
  CHECK_FALSE(event.is_done());
  gate.open();
  CHECK(test::eventually([&] { return events::is_done(event); }));
  CHECK(log.names().empty());
}

TEST_CASE_METHOD(streams_fixture, "Threads that see a polled_event done see the work before it", "[polled]")
{
  const test::pinned_words word;
  test::gate gate{producer.get()};
  word.write(producer.get(), 0, 42);
  const polled_event event{producer};
  gate.open_soon();
  std::array<std::uint32_t, 3> seen{};
  test::on_threads(seen.size(), [&](int index) {
    if (index == 0)
    {
      event.sync();
    }
    seen.at(index) = test::eventually([&] { return event.is_done(); }) ? word[0] : 0;
  });
  CHECK(seen == std::array<std::uint32_t, 3>{42, 42, 42});
}

TEST_CASE_METHOD(test::fixture, "The latest record of a polled_event decides, in any order of completion", "[polled]")
{
  const std::array<cuda::stream, 3> streams{
    cuda::stream{test::device}, cuda::stream{test::device}, cuda::stream{test::device}};
  polled_event event{test::device};
  std::array<std::size_t, 3> order{0, 1, 2};
  do
  {
    CAPTURE(order);
    std::deque<test::gate> gates;
    for (const cuda::stream& stream : streams)
    {
      gates.emplace_back(stream.get());
      event.record(stream);
    }
    for (const std::size_t next : order)
    {
      gates[next].open();
      REQUIRE(test::finishes(streams.at(next).get()));
      CHECK(event.is_done() == gates.back().is_open());
    }
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST_CASE_METHOD(streams_fixture, "A polled_event stays right while its counter wraps", "[polled]")
{
  if (test::ran_in_child()) // A new process has new counters, which start a few steps short of wrapping.
  {
    return;
  }
  polled_event event{test::device};
  for (int round = 0; round < 40; ++round)
  {
    test::gate gate{producer.get()};
    event.record(producer);
    REQUIRE_FALSE(event.is_done());
    gate.open();
    REQUIRE(events::sync_for(event, 5s));
  }
}

TEST_CASE_METHOD(streams_fixture, "The late write of a destroyed polled_event finishes no other", "[polled]")
{
  test::gate first{producer.get()};
  static_cast<void>(polled_event{producer});
  const test::gate second{consumer.get()};
  // More than a page holds, so that some get a new page behind a closed gate, and every free counter is taken.
  std::deque<polled_event> others;
  for (int count = 0; count < 200; ++count)
  {
    others.emplace_back(consumer);
  }
  first.open();
  REQUIRE(test::finishes(producer.get()));
  CHECK(std::none_of(others.begin(), others.end(), [](const polled_event& other) { return other.is_done(); }));
}

TEST_CASE_METHOD(test::simulated_fixture,
                 "Polled events share pinned pages, and records do not use them up",
                 "[polled]")
{
  const cuda::stream stream{test::device};
  const test::call_log log;
  std::deque<polled_event> many;
  for (int count = 0; count < 100; ++count)
  {
    many.emplace_back(test::device);
  }
  for (int round = 0; round < 100; ++round)
  {
    for (int record = 0; record < 20; ++record)
    {
      many.front().record(stream);
    }
    many.front().sync();
  }
  CHECK(log.count("cuMemHostRegister") + log.count("cuMemHostAlloc") <= 1);
}

TEST_CASE_METHOD(streams_fixture, "A polled_event refuses a capturing stream, and leaves the capture valid", "[polled]")
{
  polled_event event{producer};
  event.sync();
  test::capture capture{producer.get()};
  CHECK_FAILS(event.record(producer), cudaErrorStreamCaptureUnsupported, "capturing");
  CHECK_FAILS(events::wait(producer, event), cudaErrorStreamCaptureUnsupported, "capturing");
  CHECK_FAILS(polled_event{producer}, cudaErrorStreamCaptureUnsupported, "capturing");
  CHECK(event.is_done());
  const std::deque<polled_event> needing_a_page = [] {
    std::deque<polled_event> made;
    while (made.size() < 1000)
    {
      made.emplace_back(test::device);
    }
    return made;
  }();
  CHECK(capture.end());
}

TEST_CASE_METHOD(streams_fixture, "A refused record leaves a polled_event's last record in force", "[polled]")
{
  const auto foreign = test::make_stream(test::other_context());
  test::gate gate{producer.get()};
  polled_event event{producer};
  CHECK_FAILS(event.record(foreign.get()), cudaErrorInvalidResourceHandle, "different devices");
  CHECK_FALSE(event.is_done());
  gate.open();
  CHECK(events::sync_for(event, 5s));
}

TEST_CASE_METHOD(test::simulated_fixture, "After a failed record, host and streams agree on a polled_event", "[polled]")
{
  const cuda::stream slow{test::device};
  const cuda::stream idle{test::device};
  const cuda::stream waiter{test::device};
  const test::gate gate{slow.get()};
  polled_event event{slow};
  const std::string call = GENERATE("cuStreamWriteValue32", "cuEventRecord");
  CAPTURE(call);
  const test::injected_failure failure{call, CUDA_ERROR_OUT_OF_MEMORY};
  CHECK_FAILS(event.record(idle), cudaErrorMemoryAllocation, call);
  REQUIRE(test::finishes(idle.get()));
  events::wait(waiter, event);
  CHECK((event.is_done() ? test::finishes(waiter.get()) : test::is_held(waiter.get())));
}

TEST_CASE_METHOD(streams_fixture, "A polled_event moves with its record, and an empty one throws", "[polled]")
{
  test::gate gate{producer.get()};
  polled_event source{producer};
  polled_event target{consumer};
  target = std::move(source);
  CHECK_FALSE(target.is_done());
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_FAILS(source.is_done(), cudaErrorInvalidResourceHandle, "moved from");
  CHECK_FAILS(source.sync(), cudaErrorInvalidResourceHandle, "moved from");
  CHECK_FAILS(source.record(producer), cudaErrorInvalidResourceHandle, "moved from");
  CHECK_FAILS(events::wait(consumer, source), cudaErrorInvalidResourceHandle, "moved from");
  // NOLINTEND(bugprone-use-after-move)
  gate.open();
  CHECK(events::sync_for(target, 5s));
}

TEST_CASE_METHOD(test::fixture, "A polled_event from before a reset refuses a record, and ends safely", "[polled]")
{
  if (test::ran_in_child())
  {
    return;
  }
  polled_event old{cuda::stream_ref{cudaStreamPerThread}};
  old.sync();
  test::reset_device();
  CHECK(old.is_done());
  CHECK_FAILS(old.record(cudaStreamPerThread), cudaErrorInvalidResourceHandle, "reset");
  CHECK_FAILS(events::wait(cudaStreamPerThread, old), cudaErrorContextIsDestroyed, "reset");
}
