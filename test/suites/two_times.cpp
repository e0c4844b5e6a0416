// The time of a loop beside the time on the GPU, and bodies whose calls differ.
#include <support/measuring.h>

#include <thread>
#include <utility>

namespace
{
using Catch::Matchers::ContainsSubstring;
using events::measure_warning;
using test::spin_for;

//! Samples until the default rules are met.
struct loop_fixture : test::measure_fixture
{
  loop_fixture()
  {
    options.max_samples = 100000;
    options.max_time    = 2s;
  }

  static auto slow_to_launch(std::chrono::nanoseconds on_gpu, std::chrono::nanoseconds on_host)
  {
    return [=](cudaStream_t on) {
      test::spin(on, on_gpu);
      std::this_thread::sleep_for(on_host);
    };
  }

  //! 200 us, and 3.2 ms more in every eighth call: 600 us on average.
  static auto accumulating(int first_call)
  {
    return [calls = first_call](cudaStream_t on) mutable { test::spin(on, ++calls % 8 == 0 ? 3400us : 200us); };
  }

  template <class Result>
  static std::string first_line(const Result& result)
  {
    const std::string text = test::printed(result);
    return text.substr(0, text.find('\n'));
  }

  static double in_us(events::measurement::duration time)
  {
    return static_cast<double>(time.count()) / 1e3;
  }
};
} // namespace

TEST_CASE_METHOD(loop_fixture, "A loop runs at the pace of the slower of host and GPU", "[loop][no-sanitizer-pace]")
{
  const std::string how = GENERATE("plain", "graph_runs", "cold_cache", "setup");
  INFO(how);
  allow_one_kept_stream();
  options.graph_runs = how == "graph_runs" ? 4 : 0;
  options.cold_cache = how == "cold_cache";
  if (how == "setup")
  {
    options.setup = spin_for(3ms);
  }
  const events::measurement by_host = events::measure(stream, slow_to_launch(20us, 1ms), options);
  CHECK(in_us(by_host.median()) < 30);
  CHECK(in_us(by_host.loop_time()) > 900);
  CHECK_THAT(first_line(by_host), ContainsSubstring(events::detail::duration_text(by_host.loop_time()) + " in a loop"));

  const events::measurement by_gpu = events::measure(stream, spin_for(2ms), options);
  CHECK(std::abs(in_us(by_gpu.loop_time()) - 2000) < 200);
}

TEST_CASE_METHOD(loop_fixture, "The loop is a real one, without the gate", "[loop][no-sanitizer-pace]")
{
  std::optional<test::call_log> log;
  test::needs_simulated_driver();
  std::size_t most_in_a_row = 0;
  const auto body           = [&](cudaStream_t on) {
    most_in_a_row = log && log->names().size() == log->count("cuLaunchKernel") ? most_in_a_row + 1 : most_in_a_row;
    log.reset();
    test::spin(on, 20us);
    log.emplace();
  };
  options.max_samples = GENERATE(10, 100000);
  static_cast<void>(events::measure(stream, body, options));
  CHECK((most_in_a_row != 0) == (options.max_samples != 10)); // max_samples limits these runs too.
}

TEST_CASE_METHOD(loop_fixture, "A slow call after a flush does not count in the loop", "[loop][no-sanitizer-pace]")
{
  test::needs_simulated_driver();
  options.min_samples = 10;
  options.resolution  = 1ms;
  options.cold_cache  = true;
  // This host takes 1 ms for a call that follows a launch, and 20 ms for one that follows an event or a wait.
  std::optional<test::call_log> log{std::in_place};
  const auto body = [&](cudaStream_t on) {
    bool warm = true;
    for (const std::string& name : log->names())
    {
      const bool interrupts = name == "cuEventRecord" || name == "cuEventQuery" || name == "cuStreamSynchronize";
      warm                  = name == "cuLaunchKernel" || (warm && !interrupts);
    }
    log.emplace();
    slow_to_launch(20us, warm ? 1ms : 20ms)(on);
  };
  const events::measurement result = events::measure(stream, body, options);
  INFO(test::printed(result));
  CHECK(in_us(result.host_time()) >= 1000);
  CHECK(in_us(result.host_time()) < 10000);
  CHECK(result.loop_time() == result.host_time());
}

TEST_CASE_METHOD(loop_fixture, "Each run has a set-up that overlaps no run", "[loop][no-sanitizer-pace]")
{
  const cuda::stream elsewhere{test::device};
  options.min_samples = 10;
  options.resolution  = 1ms;
  std::size_t setups  = 0;
  options.setup       = [&](cudaStream_t on) {
    CHECK(CU_TRY(cuStreamQuery, on) == CUDA_SUCCESS);
    ++setups;
    test::spin(elsewhere.get(), 1ms);
  };
  const auto body = [&](cudaStream_t on) {
    CHECK(std::exchange(setups, 0) != 0);
    CHECK(CU_TRY(cuStreamQuery, elsewhere.get()) == CUDA_SUCCESS);
    std::this_thread::sleep_for(1ms);
    test::spin(on, 500us);
  };
  CHECK_FALSE(events::measure(stream, body, options).disqualified());
}

TEST_CASE_METHOD(loop_fixture, "compare gives both verdicts in its first line", "[loop][no-sanitizer-pace]")
{
  const events::comparison result = events::compare(stream, spin_for(1ms), slow_to_launch(250us, 8ms), options);
  INFO(test::printed(result));
  CHECK(result.verdict() == events::verdict::faster);
  CHECK(result.loop_verdict() == events::verdict::slower);
  CHECK(result.loop_speedup() < 0.2);
  CHECK_THAT(first_line(result),
             ContainsSubstring("the candidate is 4.0x faster on the GPU, but ")
               && ContainsSubstring("x slower in a loop: it takes ") && ContainsSubstring(" ms to launch"));

  const events::comparison small = events::compare(stream, spin_for(3090us), spin_for(3ms), options);
  CHECK(small.loop_verdict() == events::verdict::faster);
  CHECK_THAT(first_line(small), ContainsSubstring("1.030x faster on the GPU, and 1.030x faster in a loop"));
}

TEST_CASE_METHOD(loop_fixture, "A ranking names the best in a loop too", "[loop][no-sanitizer-pace]")
{
  const events::ranking result =
    events::rank(stream, {{"plain", spin_for(1ms)}, {"compiled", slow_to_launch(250us, 8ms)}}, options);
  const auto in_loop = result.best_in_loop();
  CHECK(result.entries().front().name == "compiled");
  CHECK((in_loop && in_loop->name == "plain"));
  CHECK_THAT(first_line(result), ContainsSubstring("but in a loop it is plain"));
}

TEST_CASE_METHOD(loop_fixture, "A long call in every eight shows in the first line", "[loop][no-sanitizer-pace]")
{
  options.cold_cache               = GENERATE(false, true);
  const events::measurement result = events::measure(stream, accumulating(GENERATE(0, 5)), options);
  INFO(test::printed(result));
  CHECK(result.has(measure_warning::uneven_calls));
  CHECK(in_us(result.median()) < 210);
  CHECK(std::abs(in_us(result.mean()) - 600) < 60);
  CHECK(in_us(result.loop_time()) > 540);
  CHECK_THAT(first_line(result), ContainsSubstring("on average, since some calls are far longer"));
}

TEST_CASE_METHOD(loop_fixture, "Rare long calls count in the loop and in the rates", "[loop][no-sanitizer-pace]")
{
  options.flops    = 1e9;
  const int period = GENERATE(16, 50);
  auto body        = [period, calls = 0](cudaStream_t on) mutable {
    test::spin(on, ++calls % period == 0 ? (period + 1) * 500us : 500us);
  };
  const events::measurement result = events::measure(stream, body, options);
  INFO(test::printed(result));
  CHECK(result.has(measure_warning::uneven_calls));
  CHECK(in_us(result.loop_time()) > 875);
  CHECK(result.flops_per_second().value_or(HUGE_VAL) < 1.2e12);
}

TEST_CASE_METHOD(loop_fixture, "A rare pause of the host counts in the loop", "[loop][no-sanitizer-pace]")
{
  auto body = [calls = GENERATE(0, 20)](cudaStream_t on) mutable {
    test::spin(on, 300us);
    std::this_thread::sleep_for(++calls % 32 == 0 ? 32ms : 0ms);
  };
  const events::measurement result = events::measure(stream, body, options);
  INFO(test::printed(result));
  CHECK(in_us(result.loop_time()) > 800);
  CHECK_THAT(test::printed(result), ContainsSubstring("launch-bound"));
}

TEST_CASE_METHOD(loop_fixture, "No verdict rests on the median of uneven calls", "[loop][no-sanitizer-pace]")
{
  options.max_time                = 1h;
  options.max_samples             = 700;
  const events::comparison result = events::compare(stream, spin_for(300us), accumulating(0), options);
  INFO(test::printed(result));
  CHECK(result.speedup() < 0.75);
  CHECK(result.verdict() != events::verdict::faster);
  CHECK(result.loop_verdict() != events::verdict::faster);
}

TEST_CASE_METHOD(loop_fixture,
                 "A variant that lost to the median of uneven calls comes back",
                 "[loop][no-sanitizer-pace]")
{
  options.max_time    = 1h;
  options.min_samples = 60;
  options.max_samples = 300;
  options.cold_cache  = true; // Each call is a sample.
  int calls           = 0;
  const auto late     = [&](cudaStream_t on) {
    ++calls;
    test::spin(on, calls > 35 && calls % 4 == 0 ? 3ms : 100us);
  };
  const events::ranking result = events::rank(stream, {{"uneven", late}, {"steady", spin_for(200us)}}, options);
  INFO(test::printed(result));
  CHECK(result.entries().front().name == "steady");
  CHECK_THAT(test::printed(result), ContainsSubstring("ranked by its mean of"));
}

TEST_CASE_METHOD(loop_fixture, "In compare, a body that waits costs the other nothing", "[loop][no-sanitizer-pace]")
{
  options.gate_timeout = 100ms;
  options.max_samples  = 10;
  const auto waiting   = [](cuda::stream_ref on) {
    test::spin(on.get(), 30us);
    on.sync();
  };
  const events::comparison result = events::compare(stream, spin_for(50us), waiting, options);
  CHECK_FALSE(result.baseline().has(measure_warning::no_gate));
  CHECK(in_us(result.baseline().median()) < 52);
  CHECK_THAT(test::printed(result),
             ContainsSubstring("warning: candidate: the body waits for the GPU") && !ContainsSubstring("setup"));
}
