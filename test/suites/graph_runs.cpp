// Timing a body through a graph, and bodies of very many launches.
#include <support/measuring.h>

namespace
{
using Catch::Matchers::ContainsSubstring;
using events::measure_warning;
using test::spin_for;

struct graph_runs_fixture : test::measure_fixture
{
  graph_runs_fixture()
  {
    allow_one_kept_stream();
    options.graph_runs = 50;
  }
};

bool is_capturing(cudaStream_t stream)
{
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CU_CALL(cuStreamIsCapturing, stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}
} // namespace

TEST_CASE_METHOD(graph_runs_fixture,
                 "graph_runs gives the time of one run, on any stream",
                 "[measure][no-sanitizer-pace]")
{
  const int which             = GENERATE(0, 1, 2);
  const cuda::stream_ref on[] = {stream, cudaStream_t{}, cudaStreamPerThread};
  std::size_t captured        = 0;
  cudaStream_t given          = nullptr;
  const auto body             = [&](cudaStream_t each) {
    given = each;
    captured += is_capturing(each) ? 1 : 0;
    test::spin(each, 10us);
  };
  const events::measurement result = events::measure(on[which], body, options);
  CHECK(captured >= 50);
  CHECK(result.graph_runs() == 50);
  CHECK_FALSE(result.disqualified());
  CHECK(result.median().count() >= 10'000);
  CHECK(result.median().count() < 13'000);
  CHECK(result.raw_samples().front() - result.excess() == result.samples().front());
  CHECK(result.host_time().count() > 0);
  CHECK_THAT(test::printed(result), ContainsSubstring("50 runs in a graph"));
  CHECK(test::finishes(given)); // A library's handle may still be bound to it.
}

TEST_CASE_METHOD(graph_runs_fixture,
                 "A body of 1,700 launches is host_bound, and a graph times it",
                 "[measure][no-sanitizer-pace]")
{
  const auto many = [](cudaStream_t on) {
    for (int launch = 0; launch < 1700; ++launch)
    {
      test::spin(on, 0us);
    }
  };
  events::measure_options plain = options;
  plain.graph_runs              = 0;
  plain.max_samples             = 1;
  plain.gate_timeout            = 200ms;
  const events::comparison both = events::compare(stream, spin_for(1us), many, plain);
  CHECK(both.candidate().has(measure_warning::host_bound));
  CHECK(both.candidate().has(measure_warning::no_gate));
  CHECK_FALSE(both.baseline().has(measure_warning::host_bound));
  CHECK_THAT(test::printed(both), ContainsSubstring("set graph_runs") && !ContainsSubstring("block"));

  options.graph_runs               = 1;
  options.max_samples              = 2;
  const events::measurement result = events::measure(stream, many, options);
  CHECK_FALSE(result.has(measure_warning::no_gate));
  CHECK((!test::on_simulated_driver() || result.median().count() == 1700 * sim::kernel_ns));
}

TEST_CASE_METHOD(graph_runs_fixture,
                 "A body that cannot be captured gets a clear error",
                 "[measure][no-sanitizer-pace]")
{
  const cuda::stream side{test::device};
  SECTION("it synchronises, and ignores the error or throws")
  {
    const bool throws = GENERATE(false, true);
    const auto body   = [&](cudaStream_t on) {
      test::spin(on, 1us);
      if (CU_TRY(cuStreamSynchronize, on) != CUDA_SUCCESS && throws)
      {
        throw std::runtime_error{"a bare error code"};
      }
    };
    CHECK_FAILS(events::compare(stream, spin_for(1us), body, options),
                cudaErrorStreamCaptureInvalidated,
                "the candidate did what a capture forbids");
  }
  SECTION("it does not join")
  {
    const auto body = [&](cuda::stream_ref on) {
      side.wait(on);
      test::spin(side.get(), 1us);
    };
    CHECK_FAILS(events::measure(stream, body, options), cudaErrorStreamCaptureUnjoined, "did not join it again");
  }
  SECTION("it throws for a reason of its own")
  {
    const auto body = [](cudaStream_t on) {
      if (is_capturing(on))
      {
        throw std::logic_error{"mine"};
      }
    };
    CHECK_THROWS_AS(events::measure(stream, body, options), std::logic_error);
  }
  CHECK(test::finishes(side.get()));
  CHECK_FALSE(events::measure(stream, spin_for(1us), options).disqualified());
}

TEST_CASE_METHOD(graph_runs_fixture, "Work that escapes the capture disqualifies", "[measure][no-sanitizer-pace]")
{
  options.check_unjoined = false; // The capture alone shows it.
  const bool partly      = GENERATE(false, true);
  const auto body        = [&](cudaStream_t on) {
    test::spin(partly ? on : stream.get(), 1us);
    test::spin(stream.get(), 1us);
  };
  const events::measurement result = events::measure(stream, body, options);
  CHECK(result.has(measure_warning::unjoined_work));
  CHECK(result.has(measure_warning::no_work) == !partly);
}

TEST_CASE_METHOD(graph_runs_fixture, "A variant that cannot launch does not end a ranking in graphs", "[measure]")
{
  test::needs_simulated_driver();
  const events::ranking result =
    events::rank(stream, {{"wide", test::launch_too_wide}, {"good", spin_for(2us)}}, options);
  CHECK(result.entries().front().result.median() == test::simulated_time(2us));
  CHECK(result.entries().back().result.has(measure_warning::failed_launch));
}

TEST_CASE_METHOD(graph_runs_fixture, "graph_runs is refused with a cold cache or a set-up", "[measure]")
{
  const auto body    = [](cudaStream_t) { FAIL("the body ran"); };
  options.cold_cache = true;
  CHECK_FAILS(events::measure(stream, body, options), cudaErrorInvalidValue, "graph_runs cannot go with cold_cache");
  options.cold_cache = false;
  options.setup      = body;
  CHECK_FAILS(events::measure(stream, body, options), cudaErrorInvalidValue, "graph_runs cannot go with setup");
}

TEST_CASE_METHOD(graph_runs_fixture,
                 "A graph of one run freezes no phase of a body that alternates",
                 "[measure][no-sanitizer-pace]")
{
  options.graph_runs              = 1;
  options.max_samples             = 20;
  int phase                       = GENERATE(0, 1);
  const auto body                 = [&](cudaStream_t on) { test::spin(on, ++phase % 2 == 0 ? 10us : 50us); };
  const events::comparison result = events::compare(stream, spin_for(30us), body, options);
  CHECK(result.verdict() == events::verdict::indistinguishable);
  CHECK(result.candidate().has(measure_warning::high_noise));
}

TEST_CASE_METHOD(graph_runs_fixture,
                 "On a busy GPU a graph is not blamed for the load, and says what it lacks",
                 "[measure]")
{
  test::needs_simulated_driver();
  static_cast<void>(events::measure(stream, spin_for(1us), options));
  sim::conditions busy;
  busy.delay_ns = 5000;
  test::simulation().set_conditions(busy);
  const events::measurement result = events::measure(stream, spin_for(50us), options);
  CHECK(result.warnings() == test::warnings{measure_warning::uncalibrated});
  CHECK(result.unjoined_check_skipped());
}
