// Every feature on a stream of a green context. On the simulated driver, the fixture also looks for leaks.
#include <support/event_kinds.h>
#include <support/measuring.h>
#include <support/tracing.h>

#include <cuda_events/graph.h>
#include <cuda_events/host_event.h>
#include <cuda_events/ipc.h>
#include <cuda_events/on_done.h>
#include <cuda_events/stopwatch.h>

namespace
{
struct green_fixture : test::fixture
{
  const test::pinned_words words{2};
  const cuda::stream ordinary{test::device};
  std::optional<test::green_context> green{std::in_place};
  const cuda::stream_ref stream{green->stream()};
};
} // namespace

TEST_CASE_METHOD(green_fixture, "Every kind of event moves between green and ordinary streams", "[green]")
{
  FOR_EACH_EVENT_KIND();
  const cuda::stream_ref plain{ordinary};
  for (const auto& [first, second] : {std::pair{stream, plain}, std::pair{plain, stream}})
  {
    const auto event = kind.recorded_on(first);
    event->sync();
    test::gate gate{second.get()};
    event->record(second);
    event->make_wait(first);
    CHECK_FALSE(event->is_done());
    CHECK(test::waits_for(gate, first));
    CHECK(event->sync_for(1h));
  }
}

TEST_CASE_METHOD(green_fixture, "Events made for a device work on its green streams", "[green]")
{
  events::polled_event polled{test::device};
  const events::basic_event<events::flags::interprocess> exported{test::device};
  const events::basic_event<events::flags::timing> start{ordinary};
  const cuda::timed_event end{test::device};
  start.sync();
  test::gate gate{stream.get()};
  polled.record(stream);
  exported.record(stream);
  end.record(stream);
  CHECK((!polled.is_done() && !exported.is_done() && stream.device() == test::device));
  gate.open();
  CHECK(events::elapsed(start, end).count() > 0);
  CHECK((polled.is_done() && exported.is_done()));
}

TEST_CASE_METHOD(green_fixture, "A host_event holds a green stream, and on_done sees it go on", "[green]")
{
  events::host_event go;
  events::host_event called;
  const events::basic_event<> done{test::device};
  events::wait(stream, go);
  done.record(stream);
  events::on_done(done, [&](const std::exception_ptr& /*error*/) { called.signal(); });
  CHECK((test::is_held(stream.get()) && !called.is_done()));
  go.signal();
  CHECK(events::sync_for(called, 5s));
}

TEST_CASE_METHOD(green_fixture, "What was made on a green stream outlives its context", "[green]")
{
  events::event_pool pool;
  events::stopwatch watch;
  const events::recorder trace{{100, true}};
  events::polled_event polled{stream};
  events::graph graph{stream};
  graph.instantiate();
  {
    const auto region = watch.time("green", stream);
    pool.fork(stream, ordinary);
  }
  green.reset();

  watch.sync();
  trace.sync();
  CHECK((watch.report().regions.size() == 1 && pool.idle() == 1));
  const auto records = test::entries_of<events::record_entry>(trace);
  CHECK((records.size() == 2 && records.back().device == 0 && records.back().reached.base != 0));
  polled.record(ordinary);
  polled.sync();
  CHECK_FAILS(graph.submit(ordinary), cudaErrorContextIsDestroyed, "its context destroyed");
}

TEST_CASE_METHOD(green_fixture, "The legacy stream of a current green context is its own", "[green]")
{
  const cuda::stream_ref implicit{cudaStreamLegacy};
  events::event_pool pool;
  events::stopwatch watch;
  const test::context_scope scope{green->context()};
  events::polled_event polled{test::device};
  test::gate gate{implicit.get()};
  {
    const auto region = watch.time("default", implicit);
    polled.record(implicit);
    pool.fork(implicit, ordinary);
  }
  CHECK(test::waits_for(gate, ordinary));
  watch.sync();
  CHECK((polled.is_done() && watch.report().regions.size() == 1));
}

TEST_CASE_METHOD(green_fixture, "A green context has no per-thread stream, and the error says so", "[green]")
{
  events::event_pool pool;
  const test::context_scope scope{green->context()};
  CHECK_FAILS(pool.record(cudaStreamPerThread), cudaErrorInvalidResourceHandle, "a green context does not have");
}

TEST_CASE_METHOD(green_fixture, "A pool forks from a green stream in a capture", "[green]")
{
  events::event_pool pool;
  const test::context_scope scope{green->context()};
  const auto second = test::make_stream(green->context());
  test::capture capture{stream.get()};
  pool.fork(stream, second.get());
  CU_CALL(cuMemsetD32Async, words.address(), 7, 1, second.get());
  pool.join(stream, second.get());
  REQUIRE(capture.end());
  capture.replay();
  stream.sync();
  CHECK(words[0] == 7);
}

TEST_CASE_METHOD(green_fixture, "A graph for a green stream captures its stages in that context", "[green][graph]")
{
  const events::basic_event<> done{test::device};
  events::graph graph{stream, "green"};
  graph.add_record(done, {graph.add([&](cuda::stream_ref stage) {
                     CHECK(test::context_of(stage.get()) == green->context());
                     CU_CALL(cuMemsetD32Async, words.address(), 7, 1, stage.get());
                   })});
  graph.submit(stream);
  done.sync();
  CHECK(words[0] == 7);
}

TEST_CASE_METHOD(green_fixture, "measure times a green stream in each of its modes", "[green][no-sanitizer-pace]")
{
  test::load_kernels(stream.get());
  events::measure_options options;
  options.warmup_time  = 0s;
  options.max_samples  = 10;
  options.gate_timeout = 5s;
  const int mode       = GENERATE(0, 1, 2);
  options.cold_cache   = mode == 1;
  options.graph_runs   = mode == 2 ? 4 : options.graph_runs;
  allow_one_kept_stream();
  const events::measurement result = events::measure(stream, test::spin_for(100us), options);
  INFO(test::printed(result));
  CHECK_FALSE(result.disqualified());
  CHECK((result.median().count() > 99'000 && result.median().count() < 110'000));
}

TEST_CASE("With a driver that cannot name a stream's green context, pools still work", "[green][no-sanitizer-driver]")
{
  if (!test::ran_in_child({test::driver_folder(), "SIMULATED_DRIVER_LACKS=cuStreamGetCtx_v2"}))
  {
    events::event_pool pool;
    pool.record(cudaStreamPerThread).sync();
    CHECK(pool.idle() == 1);
  }
}
