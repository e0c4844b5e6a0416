// Picking among many variants.
#include <support/measuring.h>

#include <map>

namespace
{
using Catch::Matchers::ContainsSubstring;
using events::measure_warning;
using events::stop_reason;
using test::spin_for;

struct rank_fixture : test::measure_fixture
{
  rank_fixture()
  {
    options.max_samples = 40;
    options.min_samples = 40;
  }

  static std::string order_of(const events::ranking& result)
  {
    std::string names;
    for (const events::ranking_entry& entry : result.entries())
    {
      names += entry.name + (entry.tied_with_best ? "* " : " ");
    }
    return names;
  }
};
} // namespace

TEST_CASE_METHOD(rank_fixture,
                 "rank orders the variants, and stops sampling the clear losers",
                 "[rank][no-sanitizer-pace]")
{
  const auto nothing = [](cuda::stream_ref) {};
  const events::ranking result =
    events::rank(stream,
                 {{"empty", nothing}, {"slow", spin_for(80us)}, {"fast", spin_for(20us)}, {"fair", spin_for(40us)}},
                 options);
  REQUIRE(order_of(result) == "fast* fair slow empty ");
  const std::vector<events::ranking_entry>& entries = result.entries();
  const auto best                                   = result.best();
  CHECK((best && best->name == "fast" && best->index == 2 && best->slowdown == 1));
  CHECK(entries[0].result.samples().size() == 40);
  CHECK(entries[2].result.samples().size() < 40);
  CHECK(entries[2].result.stopped_by() == stop_reason::eliminated);
  CHECK(entries[2].slowdown_interval.low > 3);
  CHECK(entries[3].result.stopped_by() == stop_reason::disqualified);
  CHECK_THAT(test::printed(result),
             ContainsSubstring("the best is fast") && ContainsSubstring("disqualified: no_work"));
}

TEST_CASE_METHOD(rank_fixture, "Variants that cannot be told from the best are marked, and sampled on", "[rank]")
{
  test::needs_simulated_driver();
  const events::ranking result =
    events::rank(stream, {{"c", spin_for(20'600ns)}, {"b", spin_for(20'020ns)}, {"a", spin_for(20us)}}, options);
  CHECK(order_of(result) == "a* b* c ");
  CHECK(result.entries()[1].result.samples().size() == 40);
  CHECK_THAT(test::printed(result), ContainsSubstring("cannot be told from the best"));
}

TEST_CASE_METHOD(rank_fixture, "rank takes a vector or a map that is built at run time", "[rank][no-sanitizer-pace]")
{
  options.min_samples = options.max_samples = 8;
  std::vector<events::named_body> bodies;
  std::map<std::string, std::function<void(cudaStream_t)>> by_name;
  for (const int time : {60, 20})
  {
    bodies.push_back({std::to_string(time), spin_for(time * 1us)});
    by_name[std::to_string(time)] = spin_for(time * 1us);
  }
  CHECK(events::rank(stream, bodies, options).entries().front().index == 1);
  CHECK(events::rank(stream, by_name, options).entries().front().name == "20");
}

TEST_CASE_METHOD(rank_fixture, "rank checks for unjoined work unless told not to, and may have no best", "[rank]")
{
  test::needs_simulated_driver();
  const cuda::stream side{test::device};
  const auto leaky = [&](cuda::stream_ref on) {
    test::spin(on.get(), 1us);
    side.wait(on);
    test::spin(side.get(), 50us);
  };
  const std::vector<events::named_body> variants{{"leaky", leaky}, {"wide", test::launch_too_wide}};
  const events::ranking result = events::rank(stream, variants, options);
  CHECK_FALSE(result.best());
  CHECK(order_of(result) == "leaky wide ");
  CHECK_THAT(test::printed(result),
             ContainsSubstring("every variant is disqualified") && ContainsSubstring("disqualified: unjoined_work"));

  options.check_unjoined = false;
  const test::call_log log;
  CHECK(events::rank(stream, variants, options).best());
  CHECK(log.count("cuCtxRecordEvent") == 0);
  side.sync();
}

TEST_CASE_METHOD(rank_fixture, "A variant that blocks costs the others nothing", "[rank][no-sanitizer-pace]")
{
  options.gate_timeout = 100ms;
  const auto blocking  = [](cuda::stream_ref on) {
    test::spin(on.get(), 100us);
    on.sync();
  };
  const events::ranking result = events::rank(stream, {{"blocking", blocking}, {"free", spin_for(10us)}}, options);
  REQUIRE(order_of(result) == "free* blocking ");
  CHECK_FALSE(result.entries()[0].result.has(measure_warning::no_gate));
  CHECK(result.entries()[1].result.has(measure_warning::no_gate));
}

TEST_CASE_METHOD(rank_fixture, "rank refuses variants that make no sense", "[rank]")
{
  const auto body = [](cudaStream_t) { FAIL("the body ran"); };
  using variants  = std::vector<events::named_body>;
  const variants twice{{"a", body}, {"b", body}, {"a", body}};
  const variants hollow{{"a", body}, {"b", nullptr}};
  CHECK_FAILS(events::rank(stream, variants{}), cudaErrorInvalidValue, "there are no variants");
  CHECK_FAILS(events::rank(stream, twice), cudaErrorInvalidValue, "two variants are named \"a\"");
  CHECK_FAILS(events::rank(stream, hollow), cudaErrorInvalidValue, "no body in the variant \"b\"");
}

TEST_CASE_METHOD(rank_fixture, "Python reads a ranking, with its parameters and environment", "[rank]")
{
  test::needs_simulated_driver();
  options.name       = "copy";
  options.parameters = {{"n", "4096"}, {"k\"ind", "a\nb"}};
  options.bytes      = 10'240'000;
  options.cold_cache = true;
  const events::ranking result =
    events::rank(stream, {{"wi\x1b[2Jde", test::launch_too_wide}, {"good", spin_for(9400ns)}}, options);
  CHECK_THAT(test::printed(result),
             ContainsSubstring(R"(copy [k"ind=a\u000ab, n=4096]: )") && ContainsSubstring("50% of the memory's peak")
               && !ContainsSubstring("\x1b"));
  std::ostringstream out;
  events::write_json(out, result);

  constexpr const char* script = R"(
import json, sys
r = json.loads(sys.argv[1])
assert (r["format"], r["version"], r["best"]) == ("cuda_events.ranking", 1, "good"), r
good, wide = r["entries"]
assert (good["index"], good["slowdown"], good["tied_with_best"], good["disqualified"]) == (1, 1, True, False), good
assert (wide["name"], wide["slowdown"], wide["disqualified"]) == ("wi\x1b[2Jde", None, True), wide
assert "failed_launch" in wide["measurement"]["warnings"] and wide["measurement"]["launch_error"], wide
m = good["measurement"]
assert (m["version"], m["name"], m["parameters"]) == (1, "copy", {"n": "4096", 'k"ind': "a\nb"}), m
assert (m["clocks"], m["graph_runs"], m["sm_clock_mhz"], m["launch_error"]) == ("boost", 0, 2000, None), m
assert (m["median_ns"], m["fraction_of_peak_bandwidth"]) == (10000, 0.5), m
assert m["host_time_ns"] > 0 and m["run_id"] == r["run_id"] and len(m["run_id"]) == 16, m
assert m["environment"] == {"gpu": "Simulated device 0", "driver_version": "13.0", "library_version": sys.argv[2],
                            "peak_bytes_per_second": 2.048e12, "cache_bytes": m["environment"]["cache_bytes"]}, m
assert m["environment"]["cache_bytes"] > 0, m
assert m["loop_time_ns"] >= 10000 and (m["has_setup"], m["from_cache"], r["best_in_loop"]) == (False, False, "good"), r
)";
  const std::string version    = std::to_string(CUDA_EVENTS_VERSION_MAJOR) + '.'
                               + std::to_string(CUDA_EVENTS_VERSION_MINOR) + '.'
                               + std::to_string(CUDA_EVENTS_VERSION_PATCH);
  const test::outcome read     = test::run({"python3", "-c", script, out.str(), version});
  INFO(read.output);
  CHECK(read.status == 0);
}

TEST_CASE_METHOD(rank_fixture, "A long name does not widen every row of a ranking", "[rank][no-sanitizer-pace]")
{
  const std::string name(10'000, 'x');
  const events::ranking result = events::rank(stream, {{name, spin_for(40us)}, {"fast", spin_for(20us)}}, options);
  const std::string table      = test::printed(result);
  CHECK_THAT(table, ContainsSubstring("x...x") && !ContainsSubstring(std::string(200, ' ')));
  CHECK(result.entries().back().name == name);
}
