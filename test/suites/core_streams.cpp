// cuda::stream_ref, cuda::stream, cuda::device_ref and cuda::devices.
#include <support/library.h>

#include <cuda/devices>

#include <stdexcept>

using test::streams_fixture;

TEST_CASE_METHOD(streams_fixture, "A stream is done, and its sync returns, only when its work has finished", "[core]")
{
  CHECK(producer.is_done());
  test::gate gate{producer.get()};
  CHECK_FALSE(producer.is_done());
  gate.open_soon();
  producer.sync();
  CHECK(gate.is_open());
  CHECK(producer.is_done());
}

TEST_CASE_METHOD(streams_fixture, "The older names wait and ready still work", "[core]")
{
  test::needs_our_core();
#if CUDA_EVENTS_OWN_CORE
  CHECK(cuda::stream_ref{}.get() == nullptr);
  test::gate gate{producer.get()};
  CHECK_FALSE(producer.ready());
  gate.open_soon();
  producer.wait();
  CHECK(producer.ready());
#endif
}

TEST_CASE_METHOD(streams_fixture, "A stream waits for what another holds now, not for later work", "[core]")
{
  test::gate earlier{producer.get()};
  consumer.wait(producer);
  const test::gate later{producer.get()};
  CHECK(test::waits_for(earlier, consumer));
}

TEST_CASE_METHOD(streams_fixture, "A stream may wait for itself, and for a stream of another context", "[core]")
{
  const auto foreign = test::make_stream(test::other_context());
  consumer.wait(consumer);
  test::gate gate{foreign.get()};
  consumer.wait(cuda::stream_ref{foreign.get()});
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "A stream is non-blocking, on its device, with the priority asked for", "[core]")
{
  unsigned flags = 0;
  CU_CALL(cuStreamGetFlags, producer.get(), &flags);
  CHECK(flags == CU_STREAM_NON_BLOCKING);
  CHECK(test::context_of(producer.get()) == test::primary_context());
  CHECK(producer.device().get() == 0);
  CHECK(producer.priority() == cuda::stream::default_priority);
  CHECK(cuda::stream(test::device, -1).priority() == -1);
}

TEST_CASE_METHOD(streams_fixture, "Streams compare by handle, and their ids are never reused", "[core]")
{
  const cuda::stream_ref view = producer.get();
  CHECK((view == producer && view != consumer));
  CHECK((view == producer.get() && consumer.get() != view));
  CHECK(view.id() == producer.id());
  const cuda::stream_id gone = cuda::stream{test::device}.id();
  CHECK(cuda::stream{test::device}.id() != gone);
  STATIC_CHECK(sizeof(cuda::stream) == sizeof(cudaStream_t));
}

TEST_CASE_METHOD(test::simulated_fixture, "A stream's handle is destroyed once, by its last owner", "[core]")
{
  const test::call_log log;
  {
    cuda::stream first{test::device};
    auto* const handle  = first.get();
    cuda::stream second = std::move(first);
    auto third          = cuda::stream::from_native_handle(second.release());
    cuda::stream fourth{cuda::no_init};
    fourth     = std::move(third);
    auto& same = fourth;
    fourth     = std::move(same);
    CHECK(fourth.get() == handle);
    CHECK(log.count("cuStreamDestroy") == 0);
    fourth = cuda::stream{test::device};
    REQUIRE(log.count("cuStreamDestroy") == 1);
    CHECK(log.calls("cuStreamDestroy")[0].arguments[0] == test::word(handle));
  }
  CHECK(log.count("cuStreamDestroy") == 2);
}

TEST_CASE_METHOD(streams_fixture,
                 "Destroying a stream neither waits for its work nor drops it",
                 "[core][no-sanitizer-pace]")
{
  cuda::stream doomed{test::device};
  test::gate gate{doomed.get()};
  consumer.wait(doomed);
  doomed = cuda::stream{cuda::no_init};
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "An empty stream is an error, never the null stream", "[core]")
{
  test::needs_our_core();
  const cuda::stream empty{cuda::no_init};
  const cuda::event event{producer};
  constexpr auto invalid = cudaErrorInvalidResourceHandle;
  CHECK_FAILS(empty.sync(), invalid, "moved from");
  CHECK_FAILS(empty.is_done(), invalid, "moved from");
  CHECK_FAILS(empty.id(), invalid, "moved from");
  CHECK_FAILS(empty.device(), invalid, "moved from");
  CHECK_FAILS(empty.priority(), invalid, "moved from");
  CHECK_FAILS(empty.wait(event), invalid, "moved from");
  CHECK_FAILS(empty.wait(empty), invalid, "moved from");
  CHECK_FAILS(producer.wait(empty), invalid, "moved from");
  CHECK_FAILS(event.record(empty), invalid, "moved from");
  CHECK_FAILS(cuda::event{empty}, invalid, "moved from");
}

TEST_CASE_METHOD(streams_fixture, "The core forks and joins a capture", "[core]")
{
  test::load_kernels(producer.get());
  test::capture capture{producer.get()};
  test::spin(producer.get(), 1us);
  consumer.wait(producer);
  test::spin(consumer.get(), 1us);
  producer.wait(cuda::event{consumer});
  REQUIRE(capture.end());
  CHECK(capture.count_nodes(CU_GRAPH_NODE_TYPE_KERNEL) == 2);
  CHECK(capture.count_edges() == 1);
}

TEST_CASE_METHOD(streams_fixture, "A capturing stream answers or refuses, and the capture survives", "[core]")
{
  test::needs_our_core();
  test::capture capture{producer.get()};
  CHECK(producer.device().get() == 0);
  CHECK(producer.priority() == 0);
  test::device.init();
  CHECK(cuda::stream{test::device}.priority() == 0);
  CHECK_FAILS(producer.id(), cudaErrorStreamCaptureUnsupported, "capturing");
  CHECK_FAILS(producer.is_done(), cudaErrorStreamCaptureUnsupported, "capturing");
  CHECK_FAILS(producer.sync(), cudaErrorStreamCaptureUnsupported, "capturing");
  CHECK(capture.end());
}

TEST_CASE_METHOD(test::fixture, "The default streams are those of the current context", "[core]")
{
  const auto foreign            = test::make_stream(test::other_context());
  const cuda::stream_ref stream = GENERATE(cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread);
  const test::context_scope current{test::other_context()};
  const cuda::event event{stream};
  CHECK_NOTHROW(event.record(foreign.get()));
  event.sync();
  CHECK(test::current_context() == test::other_context());
}

TEST_CASE_METHOD(test::fixture, "The devices are a random-access range", "[core]")
{
  const auto count = static_cast<std::size_t>(test::device_count());
  REQUIRE(cuda::devices.size() == count);
  int expected = 0;
  for (const cuda::device_ref device : cuda::devices)
  {
    CHECK(device.get() == expected++);
  }
  CHECK(cuda::devices.end() - cuda::devices.begin() == expected);
  CHECK((cuda::devices.end() - 1)->get() == expected - 1);
  CHECK((cuda::devices[0] == test::device && cuda::devices[0] != test::missing_device));
  CHECK_THROWS_AS(cuda::devices[count], std::out_of_range);
}

TEST_CASE_METHOD(test::fixture, "A device that does not exist is named in the error", "[core]")
{
  test::needs_our_core();
  const cuda::device_ref missing = GENERATE(99, -1, 1 << 20);
  const std::string name         = "device " + std::to_string(missing.get());
  CHECK_FAILS(missing.init(), cudaErrorInvalidDevice, name);
  CHECK_FAILS(cuda::stream{missing}, cudaErrorInvalidDevice, name);
  CHECK_FAILS(cuda::event{missing}, cudaErrorInvalidDevice, name);
  CHECK_FAILS(cuda::timed_event{missing}, cudaErrorInvalidDevice, name);
}
