// How measure and compare run a body. How exact they are is the accuracy benchmark's business.
#include <support/measuring.h>

#include <catch2/generators/catch_generators_range.hpp>

#include <set>
#include <sstream>
#include <thread>

namespace
{
using events::measure_warning;
using events::stop_reason;
using test::measure_fixture;

void short_kernel(cuda::stream_ref stream)
{
  test::spin(stream.get(), 20us);
}
} // namespace

TEST_CASE_METHOD(measure_fixture, "Each sample is queued behind a closed gate", "[measure][no-sanitizer-pace]")
{
  int runs               = 0;
  int held               = 0;
  options.check_unjoined = false;
  const auto body        = [&](cudaStream_t on) {
    CHECK(on == stream.get());
    CHECK(test::capture_mode() == CU_STREAM_CAPTURE_MODE_GLOBAL);
    short_kernel(on);
    held += ++runs > 2 && test::is_held(on) ? 1 : 0;
  };
  const events::measurement result = events::measure(stream, body, options);
  CHECK(runs == 12);
  CHECK(held == 10);
  CHECK(result.samples().size() == 10);
  CHECK(result.stopped_by() == stop_reason::max_samples);
  CHECK_FALSE(result.has(measure_warning::no_gate));
  CHECK_FALSE(result.has(measure_warning::uncalibrated));
  CHECK_FALSE(result.has(measure_warning::no_work));
}

TEST_CASE_METHOD(measure_fixture, "Neither host time nor the set-up is counted", "[measure]")
{
  std::string order;
  options.max_samples    = 3;
  options.warmup_runs    = 1;
  options.check_unjoined = false;
  options.gate_timeout   = 60ms; // The watchdog must allow for the body's own host time.
  options.setup          = [&](cudaStream_t on) {
    order += 's';
    test::spin(on, 80ms);
  };
  const auto body = [&](cuda::stream_ref on) {
    order += 'b';
    std::this_thread::sleep_for(100ms);
    short_kernel(on);
  };
  const events::measurement result = events::measure(stream, body, options);
  CHECK(order == "sbsbsbsb");
  CHECK_FALSE(result.has(measure_warning::no_gate));
  CHECK(result.min() < cuda::std::chrono::milliseconds{60});
}

TEST_CASE_METHOD(measure_fixture, "A body that blocks is measured without the gate", "[measure][no-sanitizer-pace]")
{
  options.gate_timeout  = 100ms;
  const std::string how = GENERATE("it synchronises", "it frees memory", "it launches 5,000 kernels");
  INFO(how);
  if (how == "it launches 5,000 kernels")
  {
    test::needs_gpu();
    options.max_samples = 2;
  }
  const auto body = [&](cuda::stream_ref on) {
    short_kernel(on);
    if (how == "it synchronises")
    {
      on.sync();
    }
    else if (how == "it frees memory")
    {
      CUdeviceptr memory = 0;
      CU_TRY(cuMemAlloc, &memory, 1 << 22);
      CU_TRY(cuMemFree, memory);
    }
    for (int launch = 0; how == "it launches 5,000 kernels" && launch < 5000; ++launch)
    {
      test::spin(on.get(), 0us);
    }
  };
  const events::measurement result = events::measure(stream, body, options);
  CHECK(result.has(measure_warning::no_gate));
  CHECK(result.has(measure_warning::host_bound) == (how == "it launches 5,000 kernels"));
  CHECK(result.samples().size() == options.max_samples);
}

TEST_CASE_METHOD(test::fixture, "Under CUDA_LAUNCH_BLOCKING, measure ends and says what it lacked", "[measure]")
{
  if (test::ran_in_child({"CUDA_LAUNCH_BLOCKING=1"}))
  {
    return;
  }
  const cuda::stream stream{cuda::device_ref{0}};
  const events::measurement result = events::measure(stream, short_kernel);
  CHECK(result.has(measure_warning::no_gate));
  CHECK(result.has(measure_warning::uncalibrated));
  CHECK_FALSE(result.has(measure_warning::host_bound));
  CHECK(result.median() == result.raw_median());
}

TEST_CASE_METHOD(measure_fixture, "What a body, set-up or callback throws passes through", "[measure]")
{
  const int failing_call = GENERATE(range(1, 8));
  int calls              = 0;
  const auto step        = [&](auto&&) {
    if (++calls == failing_call)
    {
      throw std::logic_error{"mine"};
    }
  };
  options.cold_cache  = true;
  options.warmup_runs = 1;
  options.setup       = step;
  options.progress    = step;
  CHECK_THROWS_AS(events::measure(stream, step, options), std::logic_error);
  CHECK(test::finishes(stream.get()));
}

TEST_CASE_METHOD(test::fixture, "A kernel fault ends a measurement with its error", "[measure][no-sanitizer-fault]")
{
  if (test::ran_in_child())
  {
    return;
  }
  const cuda::stream stream{cuda::device_ref{0}};
  events::measure_options options;
  options.warmup_time    = 0s;
  options.check_unjoined = false;
  int runs               = 0;
  const auto body        = [&](cuda::stream_ref on) { ++runs < 6 ? short_kernel(on) : test::trap(on.get()); };
  CHECK_FAILS(events::measure(stream, body, options), test::any_status, "GPU work failed");
  CHECK(runs == 6);
}

TEST_CASE_METHOD(measure_fixture, "A launch on the wrong stream draws a warning", "[measure][no-sanitizer-pace]")
{
  const cuda::stream wrong{cuda::device_ref{0}};
  const auto body                  = [&](cuda::stream_ref) { short_kernel(wrong); };
  const events::measurement result = events::measure(stream, body, options);
  CHECK(result.has(measure_warning::no_work));
  CHECK(result.median().count() == 0);
  wrong.sync();
}

TEST_CASE_METHOD(measure_fixture, "The warm-up lasts for its time, however few its runs", "[measure]")
{
  options.warmup_runs    = 0;
  options.warmup_time    = cuda::std::chrono::milliseconds{30};
  options.max_samples    = 1;
  options.check_unjoined = false;
  std::vector<std::chrono::steady_clock::time_point> calls;
  const auto body = [&](cuda::stream_ref) {
    std::this_thread::sleep_for(calls.empty() ? 40ms : 0ms); // A slow first call warms nothing.
    calls.push_back(std::chrono::steady_clock::now());
  };
  CHECK(events::measure(stream, body, options).samples().size() == 1);
  CHECK(calls.size() > 2);
  CHECK(calls.back() - calls.front() >= 30ms);
}

TEST_CASE_METHOD(measure_fixture, "A run says why it stopped, and reports its end once", "[measure]")
{
  std::vector<events::measure_progress> reports;
  options.progress     = [&](const events::measure_progress& progress) { reports.push_back(progress); };
  options.max_samples  = 100000;
  stop_reason expected = stop_reason::converged;
  std::size_t count    = 1;
  SECTION("it knows enough")
  {
    options.resolution  = 1h;
    options.min_time    = 0s;
    options.min_samples = count = 25;
  }
  SECTION("its time is up")
  {
    options.max_time = 1ns;
    expected         = stop_reason::max_time;
  }
  const events::measurement result = events::measure(stream, short_kernel, options);
  CHECK(result.stopped_by() == expected);
  CHECK(result.samples().size() == count);
  REQUIRE_FALSE(reports.empty());
  CHECK(reports.back().samples == count);
  CHECK(reports.back().median == result.median());
  for (const events::measure_progress& report : reports)
  {
    CHECK(report.done == (&report == &reports.back()));
  }
}

TEST_CASE_METHOD(measure_fixture, "A nonsense option is named, and the body never runs", "[measure]")
{
  const auto refused = [&](auto field, auto value, const char* name) {
    events::measure_options bad;
    bad.*field      = value;
    const auto body = [](cuda::stream_ref) { FAIL("the body ran"); };
    CHECK_FAILS(events::measure(stream, body, bad), cudaErrorInvalidValue, std::string{"measure_options::"} + name);
  };
  using fields            = events::measure_options;
  constexpr auto negative = static_cast<std::size_t>(-1);
  refused(&fields::warmup_runs, negative, "warmup_runs");
  refused(&fields::warmup_time, -1ms, "warmup_time");
  refused(&fields::warmup_time, std::chrono::hours::max(), "warmup_time");
  refused(&fields::target_noise, -0.1, "target_noise");
  refused(&fields::target_noise, 5.0, "target_noise");
  refused(&fields::target_noise, std::nan(""), "target_noise");
  refused(&fields::resolution, -1ns, "resolution");
  refused(&fields::min_samples, std::size_t{1000000}, "min_samples");
  refused(&fields::min_time, -1s, "min_time");
  refused(&fields::min_time, 1h, "min_time");
  refused(&fields::max_samples, std::size_t{0}, "max_samples");
  refused(&fields::max_time, 0s, "max_time");
  refused(&fields::gate_timeout, 0s, "gate_timeout");
  refused(&fields::bytes, negative, "bytes");
  refused(&fields::items, negative, "items");
  refused(&fields::flops, -1.0, "flops");
  refused(&fields::flops, HUGE_VAL, "flops");
  refused(&fields::graph_runs, negative, "graph_runs");
}

TEST_CASE_METHOD(measure_fixture, "Without the check, measure harms no capture", "[measure][no-sanitizer-pace]")
{
  const cuda::stream other{cuda::device_ref{0}};
  options.check_unjoined = false;
  options.setup          = short_kernel;
  static_cast<void>(events::measure(stream, short_kernel, options));
  test::capture capture{other.get()};
  CHECK_FAILS(events::measure(other, short_kernel, options), cudaErrorStreamCaptureUnsupported, "capturing");
  options.cold_cache = true;
  CHECK(events::measure(stream, short_kernel, options).samples().size() == 10);
  CHECK(capture.end());
}

TEST_CASE_METHOD(test::fixture, "No capture is harmed by the first calibration", "[measure][no-sanitizer-pace]")
{
  if (test::ran_in_child())
  {
    return;
  }
  const cuda::stream stream{cuda::device_ref{0}};
  const cuda::stream other{cuda::device_ref{0}};
  test::load_kernels(stream.get());
  test::capture capture{other.get()};
  events::measure_options options;
  options.check_unjoined = false;
  CHECK_FALSE(events::measure(stream, short_kernel, options).has(measure_warning::uncalibrated));
  CHECK(capture.end());
}

TEST_CASE_METHOD(measure_fixture, "The default streams can be measured with no context", "[measure]")
{
  const cuda::stream_ref null = GENERATE(cudaStream_t{}, cudaStreamPerThread);
  options.cold_cache          = true;
  test::on_new_thread([&] {
    const auto nothing = [](cuda::stream_ref) {};
    CHECK(events::measure(null, nothing, options).samples().size() == 10);
    CHECK(test::current_context() == nullptr);
  });
}

TEST_CASE_METHOD(measure_fixture, "A cold cache is flushed by reading twice its size, after each set-up", "[measure]")
{
  test::needs_simulated_driver();
  int cache_size = 0;
  CU_CALL(cuDeviceGetAttribute, &cache_size, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 0);
  std::optional<test::call_log> log;
  options.check_unjoined = false;
  options.cold_cache     = true;
  options.setup          = [&](cudaStream_t) {
    log.reset();
    log.emplace();
  };
  int runs        = 0;
  const auto body = [&](cudaStream_t on) {
    std::string order;
    for (const std::string& name : log->names())
    {
      order += name == "cuStreamSynchronize" ? "sync " : "";
      order += name == "cuMemsetD8Async" ? "write " : "";
      order += name == "cuStreamSetAttribute" ? "policy " : "";
      order += name == "cuLaunchKernel" ? "read " : "";
      order += name == "cuStreamWaitValue32" ? "gate " : "";
    }
    ++runs;
    CHECK(order
          == std::string{runs == 1 ? "sync write " : "sync "} + "policy read policy read sync "
               + (runs > 2 ? "gate read " : ""));
    const sim::call flush = log->calls("cuLaunchKernel").front();
    CHECK(flush.arguments[1] * flush.arguments[4] * 16 >= 2 * static_cast<std::uint64_t>(cache_size));
    short_kernel(on);
  };
  static_cast<void>(events::measure(stream, body, options));
  CHECK(runs == 12);
}

TEST_CASE_METHOD(measure_fixture, "One pause costs a sample, and not the gate", "[measure][no-sanitizer-pace]")
{
  options.gate_timeout   = 100ms;
  options.check_unjoined = false;
  const auto [pauses, survives] =
    GENERATE(table<std::set<int>, bool>({{{5}, true}, {{5, 8}, true}, {{5, 6}, false}, {{4, 6, 8}, false}}));
  int calls       = 0;
  const auto body = [&, &paused = pauses](cuda::stream_ref on) {
    short_kernel(on);
    if (paused.count(++calls) != 0)
    {
      on.sync(); // It lasts until the watchdog opens the gate.
    }
  };
  const events::measurement result = events::measure(stream, body, options);
  CHECK(result.has(measure_warning::no_gate) == !survives);
  CHECK_FALSE(result.has(measure_warning::host_bound));
  CHECK(result.samples().size() == 10);
  CHECK((!survives || result.max() < cuda::std::chrono::milliseconds{50}));
}

TEST_CASE_METHOD(measure_fixture,
                 "compare samples both phases of a body that alternates",
                 "[measure][no-sanitizer-pace]")
{
  options.max_samples             = 40;
  int phase                       = GENERATE(0, 1);
  const auto body                 = [&](cudaStream_t on) { test::spin(on, ++phase % 2 == 0 ? 10us : 100us); };
  const events::comparison result = events::compare(stream, test::spin_for(55us), body, options);
  const auto& samples             = result.candidate().samples();
  CHECK(std::count_if(samples.begin(), samples.end(), [](auto time) { return time.count() < 55'000; }) == 20);
  CHECK(result.verdict() == events::verdict::indistinguishable);
  CHECK(result.candidate().has(measure_warning::high_noise));
}

TEST_CASE_METHOD(measure_fixture,
                 "A result has the body's host time, and says when that is the limit",
                 "[measure][no-sanitizer-pace]")
{
  const bool launch_bound = GENERATE(false, true);
  const auto body         = [&](cudaStream_t on) {
    std::this_thread::sleep_for(1ms);
    test::spin(on, launch_bound ? 10us : 50ms);
  };
  options.max_samples              = 3;
  const events::measurement result = events::measure(stream, body, options);
  CHECK(result.host_time() >= cuda::std::chrono::milliseconds{1});
  CHECK((test::printed(result).find("launch-bound") != std::string::npos) == launch_bound);
}

TEST_CASE_METHOD(measure_fixture, "compare takes pairs in either order, and finds the faster", "[measure]")
{
  std::string order;
  options.max_samples    = 60;
  options.min_samples    = 60;
  options.check_unjoined = false;
  options.cold_cache     = true; // A warm sample has an untimed run before it.
  const auto slow        = [&](cuda::stream_ref on) {
    order += 'a';
    test::spin(on.get(), 3ms);
  };
  const auto fast = [&](cuda::stream_ref on) {
    order += 'b';
    short_kernel(on);
  };
  const events::comparison result = events::compare(stream, slow, fast, options);
  CHECK(result.verdict() == events::verdict::faster);
  CHECK(result.speedup_interval().low <= result.speedup());
  CHECK(result.speedup() <= result.speedup_interval().high);
  CHECK(result.candidate().samples().size() == 60);

  std::set<std::string> pairs;
  for (std::size_t first = 0; first < order.size(); first += 2)
  {
    pairs.insert(order.substr(first, 2));
  }
  CHECK(pairs == std::set<std::string>{"ab", "ba"});
}

TEST_CASE_METHOD(measure_fixture, "A cold measurement gives its samples, with or without the gate", "[measure]")
{
  // This one also runs under compute-sanitizer, where launches block and the gate is lost.
  options.cold_cache   = true;
  options.gate_timeout = 100ms;
  CHECK(events::measure(stream, short_kernel, options).samples().size() == 10);
}

TEST_CASE_METHOD(measure_fixture, "Only max_samples keeps compare from the pairs that a verdict needs", "[measure]")
{
  options.max_time = 1ns;
  CHECK(events::compare(stream, short_kernel, short_kernel, options).baseline().samples().size() == 8);
  options.max_samples = 7;
  std::ostringstream text;
  text << events::compare(stream, short_kernel, short_kernel, options);
  CHECK_THAT(text.str(), Catch::Matchers::ContainsSubstring("at least eight pairs"));
}
