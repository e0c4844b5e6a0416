// What the library assumes of the driver. Passing on a GPU and on the double keeps the double honest.
#include <support/support.h>

using namespace std::chrono_literals;

TEST_CASE_METHOD(test::context_fixture, "A gate holds its own stream and no other", "[driver]")
{
  const auto held = test::make_stream();
  const auto free = test::make_stream();
  const test::pinned_words words{2};
  test::gate gate{held.get()};
  words.write(held.get(), 0, 7);
  words.write(free.get(), 1, 8);
  CHECK(test::finishes(free.get()));
  CHECK(test::is_held(held.get()));
  CHECK(words[0] == 0);
  CHECK(words[1] == 8);
  gate.open();
  CHECK(test::finishes(held.get()));
  CHECK(words[0] == 7);
}

TEST_CASE_METHOD(test::context_fixture, "The legacy stream orders itself with blocking streams only", "[driver]")
{
  const auto blocking     = test::make_stream(test::primary_context(), CU_STREAM_DEFAULT);
  const auto non_blocking = test::make_stream();
  const test::pinned_words words{3};
  test::gate gate{CU_STREAM_LEGACY};
  words.write(blocking.get(), 0, 1);
  words.write(CU_STREAM_PER_THREAD, 1, 1);
  words.write(non_blocking.get(), 2, 1);
  CHECK(test::eventually([&] { return words[2] == 1; }));
  CHECK(test::never([&] { return words[0] == 1 || words[1] == 1; }));
}

TEST_CASE_METHOD(test::context_fixture, "A wait on a value compares cyclically", "[driver]")
{
  const auto writer = test::make_stream();
  const auto waiter = test::make_stream();
  const test::pinned_words word;
  word.write(writer.get(), 0, 0xfffffffe);
  REQUIRE(test::finishes(writer.get()));
  CU_CALL(cuStreamWaitValue32, waiter.get(), word.address(), 1, CU_STREAM_WAIT_VALUE_GEQ);
  CHECK(test::is_held(waiter.get()));
  word.write(writer.get(), 0, 2);
  CHECK(test::finishes(waiter.get()));
}

TEST_CASE_METHOD(test::context_fixture, "The driver refuses these in a capture, and invalidates it", "[driver]")
{
  const auto stream = test::make_stream();
  const auto older  = test::make_event();
  const auto inner  = test::make_event();
  CU_CALL(cuEventRecord, older.get(), stream.get());
  test::capture capture{stream.get()};
  CU_CALL(cuEventRecord, inner.get(), stream.get());
  SECTION("a stream's id")
  {
    unsigned long long id = 0;
    CHECK(CU_TRY(cuStreamGetId, stream.get(), &id) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  SECTION("a stream's flags")
  {
    unsigned flags = 0;
    CHECK(CU_TRY(cuStreamGetFlags, stream.get(), &flags) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  SECTION("a query of the stream")
  {
    CHECK(CU_TRY(cuStreamQuery, stream.get()) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  SECTION("a query of an older event, from any thread")
  {
    test::on_new_thread([&] { CHECK(CU_TRY(cuEventQuery, older.get()) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED); });
  }
  SECTION("a query of a captured event")
  {
    CHECK(CU_TRY(cuEventQuery, inner.get()) == CUDA_ERROR_CAPTURED_EVENT);
  }
  SECTION("a plain wait for an older event")
  {
    CHECK(CU_TRY(cuStreamWaitEvent, stream.get(), older.get(), 0) == CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  }
  CHECK_FALSE(capture.end());
}

TEST_CASE_METHOD(test::context_fixture, "A reset keeps the primary context's address and changes its id", "[driver]")
{
  if (test::ran_in_child())
  {
    return;
  }
  auto* const context       = test::primary_context();
  unsigned long long before = 0;
  unsigned long long after  = 0;
  CU_CALL(cuCtxGetId, context, &before);
  test::reset_device();
  CHECK(CU_TRY(cuCtxGetId, context, &after) == CUDA_ERROR_CONTEXT_IS_DESTROYED);
  CHECK(test::primary_context() == context);
  CU_CALL(cuCtxGetId, context, &after);
  CHECK(after != before);
}

TEST_CASE_METHOD(test::context_fixture, "A captured kernel runs at each replay, not before", "[driver]")
{
  const auto stream = test::make_stream();
  const test::pinned_words word;
  test::load_kernels(stream.get());
  test::capture capture{stream.get()};
  test::spin(stream.get(), 10us);
  CU_CALL(cuMemsetD32Async, word.address(), 5, 1, stream.get());
  REQUIRE(capture.end());
  CHECK(capture.count_nodes(CU_GRAPH_NODE_TYPE_KERNEL) == 1);
  CHECK(capture.count_edges() == 1);
  CHECK(word[0] == 0);
  capture.replay();
  CHECK(test::finishes(stream.get()));
  CHECK(word[0] == 5);
}

TEST_CASE_METHOD(test::context_fixture, "A launch queue is about 1,020 deep", "[driver][no-sanitizer-pace]")
{
  const auto stream  = test::make_stream();
  const auto timed   = test::make_event();
  const auto untimed = test::make_event(test::primary_context(), CU_EVENT_DISABLE_TIMING);
  const test::pinned_words word;
  test::load_kernels(stream.get());
  const auto holds = [&](const std::function<void()>& launch) {
    const int launched = test::full_queue{stream.get(), launch}.launched();
    CU_CALL(cuStreamSynchronize, stream.get());
    return launched;
  };
  const auto is_depth = [](int launched) { return std::abs(launched - static_cast<int>(sim::queue_depth)) <= 8; };
  CHECK(is_depth(holds([&] { test::spin(stream.get(), 0us); })));
  CHECK(is_depth(holds([&] { word.write(stream.get(), 0, 1); })));
  CHECK(is_depth(holds([&] { CU_CALL(cuEventRecord, timed.get(), stream.get()); })));
  CHECK(holds([&] { CU_CALL(cuEventRecord, untimed.get(), stream.get()); }) == test::full_queue::most_launches);
}

TEST_CASE_METHOD(test::context_fixture,
                 "While a thread waits for room in a queue, another can use an event but not make one",
                 "[driver][no-sanitizer-pace]")
{
  const auto stream = test::make_stream();
  const auto other  = test::make_stream();
  const auto timed  = test::make_event();
  const auto idle   = test::make_event();
  std::future<test::raw_event> made;
  test::full_queue full{stream.get(), [&] { CU_CALL(cuEventRecord, timed.get(), stream.get()); }};
  CHECK(CU_TRY(cuEventQuery, idle.get()) == CUDA_SUCCESS);
  CHECK(CU_TRY(cuEventRecord, idle.get(), other.get()) == CUDA_SUCCESS);
  made = std::async(std::launch::async, [] { return test::make_event(); });
  CHECK(made.wait_for(50ms) == std::future_status::timeout);
  full.release();
  CHECK(made.get() != nullptr);
}

TEST_CASE_METHOD(test::context_fixture,
                 "A value write that waits for room holds up no other thread",
                 "[driver][no-sanitizer-pace]")
{
  const auto stream = test::make_stream();
  const test::pinned_words word;
  const test::full_queue full{stream.get(), [&] { word.write(stream.get(), 0, 1); }};
  CHECK(test::make_event() != nullptr); // If it blocks, the gate opens by itself, which fails the test.
}
