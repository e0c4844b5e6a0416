// The SM clock that a result ran at. The simulated GPU has no power limit, so these bodies bring their own.
#include <support/measuring.h>

#include <deque>
#include <thread>

namespace
{
using Catch::Matchers::ContainsSubstring;
using events::clock_state;
using events::measure_warning;
using test::spin_for;

constexpr int boost_mhz = sim::conditions{}.sm_clock_mhz;

void throttle(int mhz, std::chrono::nanoseconds time)
{
  test::simulation().throttle(mhz, time.count());
}

void lock_clock(int mhz)
{
  sim::conditions locked;
  locked.sm_clock_mhz = mhz;
  test::simulation().set_conditions(locked);
}

// A kernel of a fixed number of cycles.
void spin_cycles(cudaStream_t stream, std::chrono::nanoseconds at_boost)
{
  test::spin(stream, at_boost * boost_mhz / test::simulation().sm_clock_mhz());
}

struct clock_fixture : test::simulated_fixture
{
  const test::raw_stream stream = test::make_stream(test::make_context());
  events::measure_options options;

  clock_fixture()
  {
    options.warmup_time  = 0s;
    options.max_samples  = 20;
    options.max_time     = 1h;
    options.gate_timeout = 5s;
  }

  events::measurement measure_light()
  {
    return events::measure(stream.get(), [](cudaStream_t on) { spin_cycles(on, 10us); }, options);
  }
};
} // namespace

TEST_CASE_METHOD(test::measure_fixture, "A result knows its SM clock", "[measure]")
{
  int rated_khz = 0;
  CU_CALL(cuDeviceGetAttribute, &rated_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 0);
  options.gate_timeout             = 100ms; // The gate is lost under compute-sanitizer.
  const events::measurement result = events::measure(stream, spin_for(10us), options);
  CHECK(result.sm_clock_mhz() > rated_khz / 10e3);
  CHECK(result.sm_clock_mhz() < rated_khz / 0.5e3);
  CHECK_THAT(test::printed(result), ContainsSubstring(" MHz"));
}

TEST_CASE_METHOD(clock_fixture, "A small kernel waits for the clock that earlier work has lowered", "[measure]")
{
  const bool first_in_context = GENERATE(false, true);
  if (!first_in_context)
  {
    static_cast<void>(measure_light());
  }
  options.setup = [calls = 0](cudaStream_t) mutable {
    if (++calls == 2)
    {
      throttle(1600, 60ms);
    }
  };
  const events::measurement result = measure_light();
  CHECK(result.sm_clock_mhz() == boost_mhz);
  CHECK(result.max() == test::simulated_time(10us));
  CHECK(result.warnings().empty());
}

TEST_CASE_METHOD(clock_fixture, "Under boost, a body that lowers the clock gets rests between its samples", "[measure]")
{
  // It is throttled once it has begun four times within 8 ms, so it needs a rest as long as itself.
  std::deque<std::chrono::steady_clock::time_point> starts;
  const auto hungry = [&](cudaStream_t on) {
    starts.push_back(std::chrono::steady_clock::now());
    if (starts.size() >= 4 && starts.back() - starts[starts.size() - 4] < 8ms)
    {
      throttle(1600, 50ms);
    }
    spin_cycles(on, 1500us);
  };
  const events::measurement result = events::measure(stream.get(), hungry, options);
  CHECK(result.median() == test::simulated_time(1500us));
  CHECK(result.sm_clock_mhz() == boost_mhz);
  CHECK(result.warnings().empty());
}

TEST_CASE_METHOD(clock_fixture, "A boost clock that cannot be had is throttled", "[measure]")
{
  static_cast<void>(measure_light());
  const auto hopeless = [](cudaStream_t on) {
    throttle(1600, 60ms);
    spin_cycles(on, 100us);
  };
  const events::measurement result = events::measure(stream.get(), hopeless, options);
  CHECK(result.has(measure_warning::throttled));
  CHECK(result.sm_clock_mhz() == 1600);
  CHECK(result.samples().size() == 20);
  CHECK_FALSE(result.disqualified());
  CHECK_THAT(test::printed(result), ContainsSubstring("clock_state::sustained"));
}

TEST_CASE_METHOD(clock_fixture, "The current clock is taken as it is, with no wait and no warning", "[measure]")
{
  static_cast<void>(measure_light());
  options.clocks = clock_state::current;
  options.setup  = [calls = 0](cudaStream_t) mutable {
    if (++calls == 1)
    {
      throttle(1600, 1h);
    }
  };
  const events::measurement result = measure_light();
  throttle(boost_mhz, 0s);
  CHECK(result.sm_clock_mhz() == 1600);
  CHECK(result.warnings().empty());
  CHECK_THAT(test::printed(result), ContainsSubstring("current clocks"));

  // A run that had waited would have learnt the low clock as the rested one, and would not wait for this one.
  options.clocks = clock_state::boost;
  options.setup  = nullptr;
  throttle(1600, 200ms);
  CHECK(measure_light().sm_clock_mhz() == boost_mhz);
}

TEST_CASE_METHOD(clock_fixture, "A locked clock is learnt once, and draws no warning", "[measure]")
{
  const bool locked_later = GENERATE(false, true);
  if (locked_later)
  {
    static_cast<void>(measure_light());
  }
  lock_clock(1000);
  CHECK(measure_light().warnings().empty());
  {
    options.max_samples    = 6;
    options.check_unjoined = false; // It has waits of its own.
    const test::call_log log;
    const events::measurement result = measure_light();
    CHECK(result.sm_clock_mhz() == 1000);
    CHECK(result.warnings().empty());
    CHECK(log.count("cuStreamSynchronize") < 20); // A wait would read the clock hundreds of times.
  }
  // Once the lock is lifted, that low clock is no longer good enough.
  lock_clock(boost_mhz);
  static_cast<void>(measure_light());
  throttle(1000, 60ms);
  CHECK(measure_light().sm_clock_mhz() == boost_mhz);
}

TEST_CASE_METHOD(clock_fixture, "Under sustained, each body is compared at the clock that it settles at", "[measure]")
{
  static_cast<void>(measure_light());
  // The clock follows the share of hungry runs among the last 50.
  std::deque<bool> recent;
  const auto drawing = [&](bool much) {
    return [&recent, much](cudaStream_t on) {
      recent.push_back(much);
      if (recent.size() > 50)
      {
        recent.pop_front();
      }
      throttle(1800 - (6 * static_cast<int>(std::count(recent.begin(), recent.end(), true))), 1s);
      spin_cycles(on, 500us);
    };
  };
  options.clocks                  = clock_state::sustained;
  const events::comparison result = events::compare(stream.get(), drawing(true), drawing(false), options);
  CHECK(result.baseline().sm_clock_mhz() == 1500);
  CHECK(result.candidate().sm_clock_mhz() == 1800);
  CHECK(result.verdict() == events::verdict::faster);
  CHECK(std::abs(result.speedup() - 1.2) < 0.001);
  CHECK(result.baseline().samples().size() == 20);
  CHECK(result.baseline().warnings().empty());
  CHECK_THAT(test::printed(result), ContainsSubstring("sustained clocks"));
}

TEST_CASE_METHOD(clock_fixture, "A clock that keeps falling has not settled", "[measure]")
{
  static_cast<void>(measure_light());
  const auto begin   = std::chrono::steady_clock::now();
  const auto heating = [&](cudaStream_t on) {
    throttle(
      boost_mhz - static_cast<int>(std::min<std::int64_t>((std::chrono::steady_clock::now() - begin) / 8ms, 1900)), 1s);
    spin_cycles(on, 500us);
  };
  options.clocks             = clock_state::sustained;
  options.max_samples        = 6;
  int reports_while_settling = 0;
  options.progress = [&](const events::measure_progress& now) { reports_while_settling += now.samples == 0 ? 1 : 0; };
  const events::measurement result = events::measure(stream.get(), heating, options);
  CHECK(reports_while_settling > 1);
  CHECK(result.has(measure_warning::throttled));
  CHECK_THAT(test::printed(result), ContainsSubstring("did not settle"));
}

TEST_CASE_METHOD(clock_fixture,
                 "An autotuner's samples are all at the rested clock, however short its time",
                 "[measure]")
{
  options.max_time = 300ms;
  options.setup    = [calls = 0](cudaStream_t) mutable {
    if (++calls == 8)
    {
      throttle(1600, 400ms);
      std::this_thread::sleep_for(2ms); // The clock is read once a millisecond.
    }
  };
  options.check_unjoined = false; // The set-up counts its calls.
  events::detail::run_hooks hooks;
  hooks.autotuning = true;
  const auto body  = [](cudaStream_t on) { spin_cycles(on, 100us); };
  const auto runs =
    events::detail::run_bodies(events::detail::run_kind::measure, stream.get(), {{"the body", body}}, options, hooks);
  const auto result = events::detail::access::make<events::measurement>(runs.front(), options);
  CHECK(result.samples().size() == 20);
  CHECK(result.max() == test::simulated_time(100us));
}
