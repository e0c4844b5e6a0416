// The statistics behind measure, and how a result is judged and written. None of this needs a driver.
#include <support/measuring.h>
#include <support/tracing.h>

#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include <sstream>

#include <sys/wait.h>

namespace
{
namespace detail = cuda_events::detail;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;
using detail::series;
using events::measure_warning;
using test::printed;

series counting(std::size_t count, double first = 1, double step = 1)
{
  series values(count);
  for (std::size_t index = 0; index < count; ++index)
  {
    values[index] = first + (step * static_cast<double>(index));
  }
  return values;
}

// A run on a GPU whose events add 2 us.
detail::run_record run_of(series raw)
{
  return {std::move(raw), {2000, 1500, 20, true}, true};
}

events::measurement result_of(series raw, const events::measure_options& options = {})
{
  return detail::access::make<events::measurement>(run_of(std::move(raw)), options);
}

events::comparison comparison_of(series baseline, series candidate)
{
  return detail::access::make<events::comparison>(
    run_of(std::move(baseline)), run_of(std::move(candidate)), events::measure_options{});
}
} // namespace

TEST_CASE("Quantiles are linear between ranks", "[statistics]")
{
  const series values = detail::sorted({40, 15, 50, 20, 35});
  CHECK(detail::quantile(values, 0) == 15);
  CHECK_THAT(detail::quantile(values, 0.4), WithinAbs(29, 1e-9)); // Rank 1.6: 20 + 0.6 * 15.
  CHECK(detail::median(values) == 35);
  CHECK_THAT(detail::quantile(values, 0.9), WithinAbs(46, 1e-9));
  CHECK(detail::quantile(values, 1) == 50);
  CHECK(detail::mean(values) == 32);
  CHECK(detail::median({1, 2}) == 1.5);
}

TEST_CASE("The median's interval has the ranks of the binomial distribution", "[statistics]")
{
  // Worked out with exact integer binomials.
  const auto [count, wanted, low, high, confidence] = GENERATE(table<std::size_t, double, double, double, double>({
    {6, 0.95, 1, 6, 0.96875},
    {10, 0.95, 2, 9, 0.978516},
    {20, 0.95, 6, 15, 0.958611},
    {20, 0.99, 4, 17, 0.997423},
    {100, 0.95, 40, 61, 0.964800},
    {5000, 0.95, 2431, 2570, 0.950684},
  }));
  const detail::bounds found                        = detail::median_bounds(counting(count), wanted);
  CHECK(found.low == low);
  CHECK(found.high == high);
  CHECK_THAT(found.confidence, WithinAbs(confidence, 1e-6));
}

TEST_CASE("No, one, two and identical samples give sound statistics", "[statistics]")
{
  CHECK(detail::median({}) == 0);
  CHECK(detail::mean({}) == 0);
  CHECK(detail::median_bounds({}, 0.95).confidence == 0);
  CHECK_FALSE(detail::drifts({}, 0));
  CHECK(detail::ratios({0, 10}, {0, 0}) == series{1, 10});

  const auto [raw, middle, confidence] = GENERATE(
    table<series, int, double>({{{5000}, 3000, 0}, {{5000, 7000}, 4000, 0.5}, {series(6, 5000), 3000, 0.96875}}));
  const events::measurement result = result_of(raw);
  CHECK(result.median().count() == middle);
  CHECK(result.mean().count() == middle);
  CHECK(result.median_interval().low == result.min());
  CHECK(result.median_interval().high == result.max());
  CHECK_THAT(result.median_interval().confidence, WithinAbs(confidence, 1e-9));
  CHECK(result.has(measure_warning::high_noise) == (confidence < 0.95));
  CHECK_THAT(printed(result), ContainsSubstring("#") && !ContainsSubstring("nan"));
}

TEST_CASE("A result gives corrected and raw times in order, and none below zero", "[statistics]")
{
  events::measure_options options;
  options.bytes     = 6000;
  const auto result = result_of({5000, 1900, 6000}, options);
  using ns          = events::measurement::duration;
  CHECK(result.samples() == std::vector<ns>{ns{3000}, ns{0}, ns{4000}});
  CHECK(result.raw_samples() == std::vector<ns>{ns{5000}, ns{1900}, ns{6000}});
  CHECK(result.raw_median() - result.excess() == result.median());
  CHECK(result.quantile(0.75) == ns{3500});
  CHECK(result.bytes_per_second() == 2e9);
  CHECK_FALSE(result.items_per_second());
  CHECK_FALSE(result_of({1900}, options).bytes_per_second());
  CHECK_FAILS(result.quantile(90), cudaErrorInvalidValue, "from 0 to 1");
  CHECK_FAILS(result.quantile(std::nan("")), cudaErrorInvalidValue, "from 0 to 1");
}

TEST_CASE("Each warning has its own cause", "[statistics]")
{
  using test::warnings;
  series scattered;
  for (int sample = 0; sample < 90; ++sample)
  {
    scattered.push_back(10000 + (3000 * (sample % 3)));
  }
  CHECK(result_of(series(90, 12000)).warnings().empty());
  CHECK(result_of(counting(900, 12000, 1)).warnings() == warnings{measure_warning::drift});
  CHECK(result_of(counting(900, 13000, -1)).warnings() == warnings{measure_warning::drift});
  CHECK(result_of(scattered).warnings() == warnings{measure_warning::high_noise});
  CHECK(result_of(series(90, 1250)).warnings() == warnings{measure_warning::no_work});
}

TEST_CASE("A comparison claims only what its interval shows", "[statistics]")
{
  const auto faster = comparison_of(series(20, 12000), series(20, 7000));
  CHECK(faster.speedup() == 2);
  CHECK(faster.verdict() == events::verdict::faster);
  CHECK_THAT(printed(faster),
             ContainsSubstring("the candidate is 2.0x faster on the GPU")
               && ContainsSubstring("speed-up 2.000x on the GPU (99% interval"));
  CHECK(comparison_of(series(20, 7000), series(20, 12000)).verdict() == events::verdict::slower);

  const auto [baseline, candidate] = GENERATE(table<series, series>({
    {series(20, 7000), series(20, 7000)},
    {series(7, 12000), series(7, 7000)}, // Seven heads in a row are not rare enough.
    {series(20, 1900), series(20, 1900)},
    {counting(20, 7000, 10), series(20, 7100)},
  }));
  const auto unclear               = comparison_of(baseline, candidate);
  CHECK(unclear.verdict() == events::verdict::indistinguishable);
  CHECK_THAT(printed(unclear), ContainsSubstring("cannot tell the two apart"));
}

TEST_CASE("Times print in fitting units", "[statistics]")
{
  CHECK(detail::format_duration(0) == "0 ns");
  CHECK(detail::format_duration(999.6) == "1.000 us");
  CHECK(detail::format_duration(1664) == "1.664 us");
  CHECK(detail::format_duration(999'990) == "1.000 ms");
  CHECK(detail::format_duration(12.5e6) == "12.50 ms");
  CHECK(detail::format_duration(3600e9) == "3600.0 s");
}

TEST_CASE("Python reads the JSON of a result, whatever its name and the stream's locale", "[statistics]")
{
  events::measure_options options;
  options.name           = "a \"b\"\\\n\xFF";
  options.items          = 1234567;
  std::ostringstream out = test::awkward_stream();
  events::write_json(out, result_of({1002000, 3002000}, options));
  events::write_json(out, comparison_of(series(20, 5000), series(20, 4000)));

  constexpr const char* script = R"(
import json, sys
m, c = map(json.loads, sys.argv[1].splitlines())
assert (m["format"], m["version"], m["name"]) == ("cuda_events.measurement", 1, 'a "b"\\\n\ufffd'), m
assert (m["samples_ns"], m["median_ns"], m["excess_ns"]) == ([1000000, 3000000], 2000000, 2000), m
assert (m["items_per_second"], m["bytes_per_second"], m["warnings"]) == (617283500, None, ["high_noise"]), m
assert (c["version"], c["verdict"], c["speedup"], c["candidate"]["median_ns"]) == (1, "faster", 1.5, 2000), c
)";
  const test::outcome read     = test::run({"python3", "-X", "utf8", "-c", script, out.str()});
  INFO(read.output);
  CHECK(read.status == 0);
}

TEST_CASE("Samples that swing with the clock claim no more than their batches show", "[statistics]")
{
  // Two seconds of a clock that swings by 5% once a second, caught at different phases.
  const auto swinging = [](double level, double phase) {
    detail::run_record run = run_of({});
    run.in_blocks          = true;
    for (int sample = 0; sample < 400; ++sample)
    {
      run.raw.push_back(level * (1 + (0.05 * std::sin(phase + (sample / 31.83)))));
    }
    return run;
  };
  const auto compared = [&](double level) {
    return detail::access::make<events::comparison>(
      swinging(1.5e6, 0), swinging(level, 0.1), events::measure_options{});
  };
  CHECK(compared(1.49e6).verdict() == events::verdict::indistinguishable);
  CHECK(compared(1.25e6).verdict() == events::verdict::faster);
  const events::measurement alone = compared(1.5e6).baseline();
  CHECK(alone.median_interval().high.count() > 1.53e6);
  CHECK(alone.warnings().empty());
}

TEST_CASE("The results of a process share a run_id, and a forked child has its own", "[statistics]")
{
  const std::string ours = result_of({5000}).run_id();
  CHECK(result_of({6000}).run_id() == ours);
  const pid_t child = ::fork();
  if (child == 0)
  {
    ::_exit(result_of({5000}).run_id() != ours ? 0 : 1);
  }
  int status = -1;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

TEST_CASE("One outlier does not flatten the histogram", "[statistics]")
{
  series times = counting(62, 10'000, 16);
  times.push_back(900'000);
  const std::string text = printed(result_of(times));
  CHECK(std::count(text.begin(), text.end(), '|') >= 4);
  CHECK_THAT(text, !ContainsSubstring(" 62\n"));
}

TEST_CASE("Calls are uneven once far samples recur, whether longer or shorter", "[statistics]")
{
  const auto with = [](std::size_t count, double far) {
    series times(80, 102'000);
    for (std::size_t index = 0; index < count; ++index)
    {
      times[8 * index] = far;
    }
    return result_of(times);
  };
  CHECK_FALSE(with(2, 9e6).has(measure_warning::uneven_calls));
  CHECK(with(3, 9e6).has(measure_warning::uneven_calls));
  CHECK_FALSE(with(10, 120'000).has(measure_warning::uneven_calls));
  CHECK(with(2, 9e6).loop_time().count() == 100'000);
  CHECK(with(10, 902'000).loop_time().count() == 200'000);
  CHECK_THAT(printed(with(10, 3000)), ContainsSubstring("on average, since some calls are far shorter"));
}

TEST_CASE("Data from the cache has no share of the memory's peak", "[statistics]")
{
  // 10 us, on a GPU with 1 MB of cache, whose memory moves 10 MB in that time.
  const auto moving = [](std::uint64_t bytes, bool cold, double write_back = 0) {
    detail::run_record run = run_of(series(20, 12'000));
    run.environment        = {"gpu", "13.0", "1.1.0", 1e12, 1e6};
    run.write_back         = write_back;
    events::measure_options options;
    options.bytes      = bytes;
    options.cold_cache = cold;
    return detail::access::make<events::measurement>(run, options);
  };
  CHECK_THAT(printed(moving(900'000, false)), ContainsSubstring("GB/s, from the cache") && !ContainsSubstring("peak"));
  for (const events::measurement& partly :
       {moving(1'900'000, false), moving(11'000'000, false), moving(11'000'000, true)})
  {
    CHECK(partly.from_cache());
    CHECK_FALSE(partly.fraction_of_peak_bandwidth());
    CHECK_THAT(printed(partly), ContainsSubstring("partly from the cache"));
  }
  CHECK(moving(5'000'000, false).fraction_of_peak_bandwidth() == 0.5);
  CHECK_THAT(printed(moving(900'000, true)), ContainsSubstring("9% of the memory's peak\n"));

  const events::measurement leaves_writes = moving(11'000'000, true, 3750);
  CHECK(leaves_writes.loop_time().count() == 13'750);
  CHECK_THAT(printed(leaves_writes),
             ContainsSubstring("80% of the memory's peak with the write-back")
               && ContainsSubstring("writes were left in the cache: their write-back takes about 3.750 us more"));
}

TEST_CASE("A result speaks of FLOP/s and of the overhead", "[statistics]")
{
  events::measure_options options;
  options.flops                    = 7e9;
  const events::measurement result = result_of(series(20, 12'000), options);
  CHECK(result.flops_per_second() == 7e14);
  CHECK_THAT(printed(result), ContainsSubstring("700.0 TFLOP/s") && ContainsSubstring("less an overhead of 2.000 us"));
}

TEST_CASE("graph_runs is advised only where the options allow it", "[statistics]")
{
  detail::run_record run = run_of(series(20, 12'000));
  run.gated              = false;
  run.queue_overflowed   = true;
  const std::string with = GENERATE("nothing", "setup", "cold_cache");
  events::measure_options options;
  options.cold_cache = with == "cold_cache";
  if (with == "setup")
  {
    options.setup = [](cudaStream_t) {};
  }
  const std::string text = printed(detail::access::make<events::measurement>(run, options));
  CHECK_THAT(text, ContainsSubstring(with == "nothing" ? "set graph_runs" : "time the body in parts"));
}

TEST_CASE("One pause of the host prolongs the sampling, unless it is within the tolerance", "[statistics]")
{
  detail::run_record run = run_of(series(25, 12'000));
  run.host_times         = series(25, 5000);
  run.host_times[7]      = 4e6;
  CHECK(detail::may_have_uneven_calls(run, 50));
  CHECK_FALSE(detail::may_have_uneven_calls(run, 1e9));
}
