// Each driver call of each operation fails in turn: the error names it, nothing leaks, and the objects stay usable.
#include <support/event_kinds.h>
#include <support/faults.h>

#include <cuda/devices>
#include <cuda_events/graph.h>
#include <cuda_events/host_event.h>
#include <cuda_events/ipc.h>
#include <cuda_events/measure.h>
#include <cuda_events/on_done.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/trace.h>

#include <future>
#include <iterator>
#include <sstream>

using events::flags;
using test::attempt;
using test::fail_each_call;

namespace
{
struct faults : test::simulated_fixture
{
  const cuda::stream stream{test::device};
  const cuda::stream other{test::device};
};

// Destructors ask whether their context has been reset, and cannot throw.
const std::string asks_for_reset = "cuCtxGetId";
const std::string exchanges_mode = "cuThreadExchangeStreamCaptureMode";

void queue_work(cuda::stream_ref stream)
{
  CU_CALL(cuLaunchHostFunc, stream.get(), [](void*) {}, nullptr);
}

events::measure_options one_sample()
{
  events::measure_options options;
  options.warmup_runs  = 1;
  options.warmup_time  = 0s;
  options.max_samples  = 1;
  options.gate_timeout = 1min;
  return options;
}
} // namespace

TEST_CASE_METHOD(faults, "The core survives a failure of any driver call", "[faults]")
{
  test::needs_our_core();
  fail_each_call([](const attempt& attempt) {
    cuda::devices[0].init();
    const cuda::stream made{test::device};
    const cuda::timed_event start{made};
    const cuda::timed_event end{test::device};
    attempt([&] {
      end.record(made);
      made.wait(cuda::stream{test::device});
      made.sync();
      end.sync();
      const bool sound = (end - start).count() >= 0 && made.is_done() && end.is_done() && made.device() == 0
                      && made.priority() == 0 && made.id() != cuda::stream_id{};
      CHECK(sound);
    });
  });
}

TEST_CASE_METHOD(faults, "Every kind of event survives a failure of any driver call", "[faults]")
{
  FOR_EACH_EVENT_KIND();
  fail_each_call(
    [&](const attempt& attempt) {
      const auto event = kind.recorded_on(stream);
      attempt([&] {
        event->record(stream);
        event->make_wait(other);
        event->sync();
        event->sync_any();
        const bool done = event->sync_for(1h) && event->is_done();
        CHECK(done);
      });
    },
    {{asks_for_reset}});
}

TEST_CASE_METHOD(faults, "Pools, host events and waits survive a failure of any driver call", "[faults]")
{
  fail_each_call(
    [&](const attempt& attempt) {
      events::event_pool pool;
      events::host_event go;
      const events::basic_event<flags::timing> start{stream};
      attempt([&] {
        pool.fork(stream, other);
        pool.join(stream, other);
        events::wait(stream, go);
        events::record(stream, events::external, start);
        events::wait(other, events::external, start);
        const bool early =
          events::try_elapsed(start, start) || events::is_implicitly_synchronized(stream, cudaStreamLegacy);
        CHECK_FALSE(early);
      });
      go.signal();
      attempt([&] { static_cast<void>(events::elapsed(start, start)); });
    },
    {{asks_for_reset}});
}

TEST_CASE_METHOD(test::simulated_fixture,
                 "The first pinned page of a context survives a failure of any driver call",
                 "[faults]")
{
  test::raw_stream fresh = test::make_stream();
  std::size_t pages      = test::simulation().live().pinned_ranges;
  test::fault_plan plan{{asks_for_reset}};
  plan.before = [&] {
    fresh = test::make_stream(test::make_context());
    ++pages;
  };
  fail_each_call([&](const attempt&) { events::polled_event{fresh.get()}.sync(); }, plan);
  CHECK(test::simulation().live().pinned_ranges == pages);
}

TEST_CASE_METHOD(faults, "Export and import survive a failure of any driver call", "[faults]")
{
  constexpr const char* variable = "CUDA_EVENTS_TEST_HANDLE";
  const events::basic_event<flags::interprocess> mine{stream};
  events::ipc_handle handle = events::export_handle(mine);
  std::string bytes;
  for (const char byte : handle.native.reserved)
  {
    bytes += std::to_string(byte) + ' ';
  }
  if (test::ran_in_child({variable + ('=' + bytes)}))
  {
    return;
  }
  std::istringstream parents{std::getenv(variable)};
  for (char& byte : handle.native.reserved)
  {
    byte = static_cast<char>(*std::istream_iterator<int>{parents});
  }
  fail_each_call([&](const attempt&) {
    static_cast<void>(events::export_handle(mine));
    events::import_handle(handle, test::device).sync();
  });
}

TEST_CASE_METHOD(faults, "measure and rank survive a failure of any driver call", "[faults]")
{
  allow_one_kept_stream();
  events::measure_options options = one_sample();
  const std::string how           = GENERATE("plain", "with a cold cache", "ranked in graphs");
  options.cold_cache              = how == "with a cold cache";
  options.graph_runs              = how == "ranked in graphs" ? 2 : 0;
  const auto body                 = [](cuda::stream_ref on) { queue_work(on); };
  const auto run                  = [&](const attempt&) {
    const events::measurement result =
      options.graph_runs != 0 ? events::rank(stream, {{"a", body}, {"b", body}}, options).entries().front().result
                              : events::measure(stream, body, options);
    CHECK(result.samples().size() == 1);
    CHECK_FALSE(result.has(events::measure_warning::no_gate));
  };
  // It goes on without the error log, a pool or the check for unjoined work, and destructors cannot throw.
  test::fault_plan plan{{"cuLogsRegisterCallback", "cuMemAllocAsync", "cuCtxRecordEvent", "cuCtxWaitEvent"}, 6};
  if (how != "plain")
  {
    plan.absorbed.insert({"cuCtxPushCurrent", exchanges_mode, "cuStreamSynchronize", "cuEventSynchronize"});
  }
  fail_each_call(run, plan);
  CHECK(test::finishes(stream.get())); // No gate was left closed.
}

TEST_CASE_METHOD(test::simulated_fixture, "The first calibration survives a failure of any driver call", "[faults]")
{
  test::raw_stream fresh = test::make_stream();
  // Without its empty kernel it measures all the same, and says so.
  test::fault_plan plan{
    {"cuModuleLoadData", "cuModuleGetFunction", "cuGraphCreate", "cuGraphAddKernelNode", "cuGraphInstantiateWithFlags"},
    4};
  const auto needed_for_calibration = static_cast<int>(plan.absorbed.size());
  plan.absorbed.insert({"cuLogsRegisterCallback", "cuCtxRecordEvent", "cuCtxWaitEvent", exchanges_mode});
  plan.before      = [&] { fresh = test::make_stream(test::make_context()); };
  int uncalibrated = 0;
  const auto run   = [&](const attempt&) {
    uncalibrated += events::measure(fresh.get(), queue_work, one_sample()).has(events::measure_warning::uncalibrated);
  };
  fail_each_call(run, plan);
  CHECK(uncalibrated >= needed_for_calibration);
}

TEST_CASE_METHOD(faults, "A stopwatch accounts for every region, whichever driver call fails", "[faults]")
{
  const cuda::stream_ref timed = GENERATE(false, true) ? cudaStreamPerThread : stream.get();
  fail_each_call(
    [&](const attempt& attempt) {
      events::stopwatch watch;
      for (int region = 0; region < 2; ++region)
      {
        attempt([&] { watch.time("region", timed).stop(); });
      }
      attempt([&] { watch.sync(); });
      const events::stopwatch_report report = watch.report();
      CHECK(report.pending == 0);
      CHECK(report.regions.at(0).count() + report.failed == 2);
    },
    {{asks_for_reset, exchanges_mode, "cuStreamIsCapturing"}});
}

TEST_CASE_METHOD(faults, "A graph stays as it was, whichever driver call fails", "[faults]")
{
  const events::basic_event<> event{stream};
  const events::recorder trace; // graph_ref::trace reads the graph only if someone listens.
  fail_each_call(
    [&](const attempt& attempt) {
      events::graph graph{test::device};
      std::vector<events::graph_node> last;
      attempt([&] { last = {graph.add_wait(event)}; });
      attempt([&] { last = {graph.add(queue_work, last)}; });
      attempt([&] { last = {graph.add([](cuda::stream_ref) {}, last)}; });
      attempt([&] { last = {graph.add_record(event, last)}; });
      attempt([&] { graph.submit(stream); });
      attempt([&] {
        const events::graph_ref view = graph;
        const std::pair<std::size_t, std::size_t> shape{view.nodes().size(), view.edges().size()};
        CHECK(shape == std::pair<std::size_t, std::size_t>{4, 3});
        view.trace(test::device);
        event.sync();
      });
    },
    {{asks_for_reset,
      exchanges_mode,
      "cuCtxGetDevice",
      "cuCtxPushCurrent",
      "cuStreamGetCtx",
      "cuStreamGetId",
      "cuStreamIsCapturing"}});
}

TEST_CASE_METHOD(faults, "A failure of a driver call of the tracer costs no entry", "[faults]")
{
  const cuda::stream_ref traced = GENERATE(false, true) ? cudaStreamPerThread : stream.get();
  const events::basic_event<> event{test::device};
  test::fault_plan plan{{asks_for_reset,
                         exchanges_mode,
                         "cuCtxGetCurrent",
                         "cuCtxGetDevice",
                         "cuCtxPushCurrent",
                         "cuDevicePrimaryCtxRetain",
                         "cuEventCreate",
                         "cuEventElapsedTime",
                         "cuEventQuery",
                         "cuEventRecord",
                         "cuStreamGetCtx",
                         "cuStreamGetId",
                         "cuStreamIsCapturing",
                         "cuStreamWaitEvent"}};
  fail_each_call(
    [&](const attempt& attempt) {
      events::recorder_options options;
      options.gpu_times = true;
      const events::recorder trace{options};
      std::size_t heard = 0;
      const events::scoped_listener listener{[&](const events::trace_entry&) { ++heard; }};
      attempt([&] { event.record(traced); });
      attempt([&] { events::wait(other, event); });
      attempt([&] { event.record(other); });
      attempt([&] { event.sync(); });
      trace.sync();
      const std::vector<events::trace_entry> entries = trace.entries();
      REQUIRE(entries.size() == 4);
      CHECK(heard == 4);
      CHECK(std::get<events::wait_entry>(entries[1]).event_id == std::get<events::record_entry>(entries[0]).event_id);
    },
    plan);
}

TEST_CASE_METHOD(faults, "on_done calls back once, with the error, whichever driver call fails", "[faults]")
{
  fail_each_call([&](const attempt&) {
    const auto outcome = std::make_shared<std::promise<std::exception_ptr>>(); // A second value would terminate.
    auto called        = outcome->get_future();
    events::on_done(events::basic_event<>{stream},
                    [outcome](std::exception_ptr error) { outcome->set_value(std::move(error)); });
    if (const std::exception_ptr error = called.get())
    {
      std::rethrow_exception(error);
    }
  });
}

TEST_CASE_METHOD(faults,
                 "try_elapsed looks for failed work, which the driver's elapsed time may not report",
                 "[faults]")
{
  const events::basic_event<flags::timing> finished{stream};
  finished.sync();
  const test::gate gate{stream.get()};
  const events::basic_event<flags::timing> pending{stream};
  const test::injected_failure failure{"cuEventQuery", CUDA_ERROR_LAUNCH_FAILED};
  CHECK_FAILS(events::try_elapsed(finished, pending), cudaErrorLaunchFailure, "GPU work failed");
}

TEST_CASE_METHOD(faults, "Errors that the driver documents for one call get their own cause", "[faults]")
{
  const events::basic_event<flags::interprocess> shared{test::device};
  events::polled_event polled{test::device};
  const events::host_event go;
  const auto fails = [](const char* call, CUresult status, const char* cause, const std::function<void()>& act) {
    const test::injected_failure failure{call, status};
    CHECK_FAILS(act(), status, cause);
  };
  fails("cuStreamWriteValue32", CUDA_ERROR_NOT_SUPPORTED, "memory operations", [&] { polled.record(stream); });
  fails("cuStreamWaitValue32", CUDA_ERROR_NOT_SUPPORTED, "memory operations", [&] { events::wait(stream, go); });
  fails("cuIpcGetEventHandle", CUDA_ERROR_INVALID_HANDLE, "interprocess flag", [&] {
    static_cast<void>(events::export_handle(shared));
  });
  fails("cuIpcOpenEventHandle", CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "exporter's device", [&] {
    static_cast<void>(events::import_handle(events::export_handle(shared), test::device));
  });
}
