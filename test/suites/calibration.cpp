// When the overhead of the events is found, checked, found again, or given up.
#include <support/measuring.h>

#include <future>

namespace
{
using Catch::Matchers::ContainsSubstring;
using events::measure_warning;
using test::spin_for;

constexpr std::int64_t quiet_overhead = sim::event_ns + sim::launch_ns;

// A context that nothing has calibrated.
struct fresh_context : test::simulated_fixture
{
  const test::raw_stream stream = test::make_stream(test::make_context());
  events::measure_options options;

  fresh_context()
  {
    options.warmup_time    = 0s;
    options.max_samples    = 20;
    options.check_unjoined = false; // The bodies count their calls.
  }

  events::measurement measure(std::chrono::nanoseconds time = 10us)
  {
    return events::measure(stream.get(), spin_for(time), options);
  }

  static void set_load(std::int64_t delay_ns, std::int64_t jitter_ns)
  {
    sim::conditions busy;
    busy.delay_ns  = delay_ns;
    busy.jitter_ns = jitter_ns;
    test::simulation().set_conditions(busy);
  }
};
} // namespace

TEST_CASE_METHOD(fresh_context, "A context is calibrated once while the calibration fits", "[measure]")
{
  const test::call_log log;
  for (int run = 0; run < 3; ++run)
  {
    const events::measurement result = measure();
    CHECK(result.excess().count() == quiet_overhead);
    CHECK(result.median() == test::simulated_time(10us));
    CHECK(result.warnings().empty());
  }
  CHECK(log.count("cuGraphInstantiateWithFlags") == 1);
}

TEST_CASE_METHOD(fresh_context, "A calibration from a busy GPU never reaches a later result", "[measure]")
{
  const bool steady = GENERATE(false, true); // With nothing to compare it to, a steady load is like a slower GPU.
  set_load(7000, steady ? 0 : 4000);
  const events::measurement busy = measure();
  CHECK(busy.has(measure_warning::uncalibrated) == !steady);
  CHECK(busy.excess().count() == (steady ? quiet_overhead + 7000 : 0));
  set_load(0, 0);
  const events::measurement quiet = measure();
  CHECK(quiet.median() == test::simulated_time(10us));
  CHECK(quiet.warnings().empty());
}

TEST_CASE_METHOD(fresh_context, "A load after a quiet calibration draws a warning, however long the body", "[measure]")
{
  CHECK(measure().warnings().empty());
  set_load(3000, GENERATE(0, 4000));
  for (const std::chrono::nanoseconds time : {10us, 3000us})
  {
    const events::measurement raw = measure(time);
    CHECK(raw.has(measure_warning::uncalibrated));
    CHECK(raw.samples() == raw.raw_samples());
  }
  set_load(0, 0);
  const test::call_log log;
  CHECK(measure().median() == test::simulated_time(10us));
  CHECK(log.count("cuGraphInstantiateWithFlags") == 0); // The quiet calibration was not replaced.
}

TEST_CASE_METHOD(fresh_context, "A load during the sampling draws a warning, unless it is brief", "[measure]")
{
  const auto [first, last, warns] = GENERATE(table<int, int, bool>({{4, 99, true}, {6, 18, true}, {6, 7, false}}));
  auto body                       = [calls = 0, from = first, until = last](cudaStream_t on) mutable {
    ++calls;
    set_load(calls >= from && calls < until ? 7000 : 0, 0);
    test::spin(on, 1ms);
  };
  options.min_samples              = 20;
  const events::measurement result = events::measure(stream.get(), body, options);
  CHECK(result.has(measure_warning::uncalibrated) == warns);
  CHECK(result.excess().count() == (warns ? 0 : quiet_overhead));
}

TEST_CASE_METHOD(fresh_context, "A small delay that begins after the first check draws a warning", "[measure]")
{
  const auto body = [calls = std::make_shared<int>()](cudaStream_t on) {
    set_load(++*calls > 2 ? 600 : 0, 0);
    test::spin(on, 10us);
  };
  CHECK(events::measure(stream.get(), body, options).has(measure_warning::uncalibrated));
}

TEST_CASE_METHOD(fresh_context, "A steady load that ends during the sampling draws a warning", "[measure]")
{
  set_load(7000, 0);
  auto body = [calls = 0](cudaStream_t on) mutable {
    test::spin(on, 10us);
    set_load(++calls < 4 ? 7000 : 0, 0);
  };
  CHECK(events::measure(stream.get(), body, options).has(measure_warning::uncalibrated));
}

TEST_CASE_METHOD(fresh_context, "A time below the overhead is no work, and never a win", "[measure]")
{
  const auto stray = [](cudaStream_t) { set_load(700, 0); }; // As work on the wrong stream delays the events.
  CHECK(measure().warnings().empty());
  options.setup                   = [](cudaStream_t) { set_load(0, 0); };
  const events::comparison result = events::compare(stream.get(), spin_for(10us), stray, options);
  CHECK(result.candidate().has(measure_warning::no_work));
  CHECK(result.verdict() == events::verdict::indistinguishable);
}

TEST_CASE_METHOD(fresh_context, "max_time bounds the calibration on a GPU that is full", "[measure]")
{
  set_load(10'000'000, 0); // A whole calibration would take over 2,000 such events.
  options.max_time = 100ms;
  const test::call_log log;
  CHECK(measure().has(measure_warning::uncalibrated));
  CHECK(log.count("cuEventRecord") < 50);
}

TEST_CASE_METHOD(test::measure_fixture,
                 "After its first call, measure waits for no other stream",
                 "[measure][no-sanitizer-pace]")
{
  options.cold_cache = GENERATE(false, true);
  static_cast<void>(events::measure(stream, spin_for(1us), options));
  const cuda::stream other{test::device};
  test::gate held{other.get()};
  for (int call = 0; call < 3; ++call) // One call must leave nothing that holds up the next.
  {
    CHECK(events::measure(stream, spin_for(1us), options).samples().size() == 10);
  }
  const events::ranking ranked = events::rank(stream, {{"a", spin_for(1us)}, {"b", spin_for(1us)}}, options);
  CHECK(ranked.entries().front().result.unjoined_check_skipped());
  CHECK_THAT(test::printed(ranked), ContainsSubstring("unjoined work was not checked for"));
  CHECK_FALSE(held.is_open());
}

TEST_CASE_METHOD(fresh_context, "The calibration waits for the stream's earlier work", "[measure]")
{
  test::gate earlier_work{stream.get()};
  const test::call_log log;
  auto run = std::async(std::launch::async, [&] { return events::measure(stream.get(), [](CUstream) {}, options); });
  CHECK(test::eventually([&] { return log.count("cuStreamSynchronize") != 0; }));
  CHECK(test::never([&] { return log.count("cuLaunchKernel") != 0; }));
  earlier_work.open();
  run.get();
  CHECK(log.count("cuLaunchKernel") != 0); // The body launches nothing.
}

TEST_CASE_METHOD(test::simulated_fixture,
                 "The helper kernels load once, and again after a failure or a reset",
                 "[measure]")
{
  if (test::ran_in_child())
  {
    return;
  }
  const auto run = [] {
    events::measure_options options;
    options.max_samples = 3;
    options.cold_cache  = true;
    return events::measure(test::make_stream(test::primary_context()).get(), [](cuda::stream_ref) {}, options);
  };
  const test::call_log log;
  {
    const test::injected_failure no_compiler{"cuModuleLoadData", CUDA_ERROR_JIT_COMPILER_NOT_FOUND};
    const events::measurement raw = run();
    CHECK(raw.has(measure_warning::uncalibrated));
    CHECK(raw.has(measure_warning::no_work));
    CHECK(raw.sm_clock_mhz() == 0);
    CHECK(raw.samples() == raw.raw_samples());
  }
  CHECK_FALSE(run().has(measure_warning::uncalibrated));
  CHECK_FALSE(run().has(measure_warning::uncalibrated));
  CHECK(log.count("cuModuleLoadData") == 2);
  test::reset_device();
  CHECK_FALSE(run().has(measure_warning::uncalibrated));
  CHECK(log.count("cuModuleLoadData") == 3);
}

TEST_CASE("The overhead is an empty kernel's reading less its share of a batch, unless the GPU is busy", "[statistics]")
{
  using events::detail::calibration_from;
  using events::detail::series;
  const auto ramp = [](double first, double step) {
    series values;
    for (int index = 0; index <= 100; ++index)
    {
      values.push_back(first + (step * index));
    }
    return values;
  };
  const auto quiet =
    calibration_from({1200}, ramp(2700, 2), 2800 + (99 * 600)).value_or(events::detail::kept_calibration{});
  CHECK(quiet.found.complete);
  CHECK(quiet.found.overhead == 2200);
  CHECK(quiet.found.no_work_threshold == 2200);
  CHECK(std::round(quiet.found.jitter) == 90);

  CHECK_FALSE(calibration_from({1200}, ramp(9000, 32), 60'000));
  CHECK_FALSE(calibration_from(ramp(1200, 32), ramp(2700, 2), 60'000));
  // A quiet GPU whose events have steps of 1,024 ns.
  CHECK(calibration_from({1024, 1024, 2048, 2048}, {3072, 3072, 4096, 4096}, 60'000));
}
