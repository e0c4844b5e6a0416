// Work that did not happen, or happened on another stream.
#include <support/measuring.h>

#include <atomic>
#include <future>
#include <thread>

// The linker gives the library these in place of the runtime's, which cannot start on the simulated driver.
namespace
{
thread_local cudaError_t mock_last_error = cudaSuccess;
} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" cudaError_t __wrap_cudaPeekAtLastError()
{
  return mock_last_error;
}

extern "C" cudaError_t __wrap_cudaGetLastError()
{
  return std::exchange(mock_last_error, cudaSuccess);
}

extern "C" cudaError_t __wrap_cudaGetDeviceCount(const int* count)
{
  return count == nullptr ? mock_last_error = cudaErrorInvalidValue : cudaErrorNotSupported;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

namespace
{
using Catch::Matchers::ContainsSubstring;
using events::measure_warning;
using test::spin_for;

struct missing_work : test::measure_fixture
{
  const cuda::stream side{test::device};

  missing_work()
  {
    mock_last_error = cudaSuccess;
  }

  ~missing_work()
  {
    mock_last_error = cudaSuccess;
    CU_TRY(cuStreamSynchronize, side.get());
  }

  auto forking(bool joins)
  {
    return [this, joins](cuda::stream_ref on) {
      test::spin(on.get(), 5us);
      side.wait(on);
      test::spin(side.get(), 100us);
      if (joins)
      {
        on.wait(side);
      }
    };
  }

  static void needs_driver_version(int wanted)
  {
    int version = 0;
    CU_CALL(cuDriverGetVersion, &version);
    if (version < wanted)
    {
      SKIP("needs a newer driver");
    }
  }
};

void second_launch_sets_last_error(cudaStream_t stream)
{
  test::spin(stream, 5us);
  mock_last_error = cudaErrorInvalidValue;
}
} // namespace

TEST_CASE_METHOD(missing_work,
                 "A body that leaves an error wins nothing, and the error stays",
                 "[measure][no-sanitizer-pace]")
{
  const events::measurement alone = events::measure(stream, second_launch_sets_last_error, options);
  CHECK(alone.has(measure_warning::failed_launch));
  CHECK(alone.disqualified());
  CHECK(alone.launch_error() == cudaErrorInvalidValue);
  CHECK(std::exchange(mock_last_error, cudaSuccess) == cudaErrorInvalidValue);

  const auto wary = [](cudaStream_t on) {
    CHECK(mock_last_error == cudaSuccess); // It must not inherit the other's error.
    test::spin(on, 100us);
  };
  const events::comparison both = events::compare(stream, wary, second_launch_sets_last_error, options);
  CHECK(both.verdict() == events::verdict::indistinguishable);
  CHECK(both.speedup() == 1);
  CHECK_FALSE(both.baseline().disqualified());
  CHECK(mock_last_error == cudaErrorInvalidValue);
  CHECK_THAT(test::printed(both),
             ContainsSubstring("the candidate is disqualified (failed_launch, " + alone.launch_error_name())
               && !ContainsSubstring("speed-up"));
}

TEST_CASE_METHOD(missing_work,
                 "An error that was already there is neither blamed nor cleared",
                 "[measure][no-sanitizer-pace]")
{
  mock_last_error = cudaErrorInvalidDevice;
  CHECK_FALSE(events::compare(stream, spin_for(5us), spin_for(5us), options).candidate().disqualified());
  CHECK(mock_last_error == cudaErrorInvalidDevice);
}

TEST_CASE_METHOD(missing_work, "A failure in the set-up disqualifies too", "[measure][no-sanitizer-pace]")
{
  options.setup = second_launch_sets_last_error;
  CHECK(events::measure(stream, spin_for(5us), options).has(measure_warning::failed_launch));
}

TEST_CASE_METHOD(missing_work,
                 "The driver's log shows a rejection that sets no last error",
                 "[measure][no-sanitizer-pace]")
{
  needs_driver_version(12090);
  const std::string when = GENERATE("always", "in the first call", "on another thread");
  int calls              = 0;
  const auto body        = [&](cudaStream_t on) {
    test::spin(on, 5us);
    if (when == "on another thread")
    {
      test::on_new_thread([&] { test::launch_too_wide(side.get()); });
    }
    else if (++calls == 1 || when == "always")
    {
      test::launch_too_wide(on);
    }
  };
  const events::measurement result = events::measure(stream, body, options);
  CHECK(result.launch_error() == (when == "always" ? cudaErrorInvalidValue : cudaSuccess));
  CHECK(result.launch_error_name().empty() == (when != "always"));
}

TEST_CASE("Only the rejection of work counts in the driver's log", "[measure]")
{
  using events::detail::rejected_work_in;
  CHECK(rejected_work_in("Returning 720 (CUDA_ERROR_X) from cuLaunchCooperativeKernel") == 720);
  CHECK(rejected_work_in("Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuMemsetD8Async") == 1);
  CHECK(rejected_work_in("Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuPointerGetAttribute") == 0);
  CHECK(rejected_work_in("Returning 901 (CUDA_ERROR_X) from cuLaunchKernel") == 0);
  CHECK(rejected_work_in("Grid Dimension X must be nonzero") == 0);
  CHECK(rejected_work_in("") == 0);
}

TEST_CASE_METHOD(missing_work, "A body with no work wins nothing", "[measure][no-sanitizer-pace]")
{
  options.max_samples             = 1000;
  const events::comparison result = events::compare(stream, spin_for(100us), [](cudaStream_t) {}, options);
  CHECK(result.candidate().has(measure_warning::no_work));
  CHECK(result.verdict() == events::verdict::indistinguishable);
  CHECK(result.candidate().stopped_by() == events::stop_reason::disqualified);
}

TEST_CASE_METHOD(missing_work,
                 "By default, unjoined work disqualifies, and joined work does not",
                 "[measure][no-sanitizer-pace]")
{
  needs_driver_version(12050);
  options.cold_cache              = GENERATE(false, true);
  const events::comparison result = events::compare(stream, forking(true), forking(false), options);
  INFO(test::printed(result));
  CHECK_FALSE(result.baseline().disqualified());
  CHECK_FALSE(result.baseline().unjoined_check_skipped());
  CHECK(result.candidate().has(measure_warning::unjoined_work));
  CHECK(result.verdict() == events::verdict::indistinguishable);
}

TEST_CASE_METHOD(missing_work, "Unjoined work is found beside many other streams", "[measure][no-sanitizer-pace]")
{
  needs_driver_version(12050);
  std::vector<cuda::stream> others;
  while (others.size() < 40)
  {
    test::spin(others.emplace_back(test::device).get(), 1us);
    others.back().sync();
  }
  const events::comparison result = events::compare(stream, forking(true), forking(false), options);
  INFO(test::printed(result));
  CHECK_FALSE(result.baseline().disqualified());
  CHECK_FALSE(result.baseline().unjoined_check_skipped());
  CHECK(result.candidate().has(measure_warning::unjoined_work));
}

TEST_CASE_METHOD(missing_work,
                 "Unjoined work is found in a body that blocks, or leaves it every other time",
                 "[measure][no-sanitizer-pace]")
{
  needs_driver_version(12050);
  options.gate_timeout = 30ms;
  options.max_samples  = 2;
  const bool blocks    = GENERATE(false, true);
  int calls            = 0;
  const auto body      = [&](cuda::stream_ref on) {
    test::spin(on.get(), 5us);
    if (blocks)
    {
      on.sync();
    }
    if (blocks || ++calls % 2 == 0)
    {
      test::spin(side.get(), 30ms);
    }
  };
  CHECK(events::measure(stream, body, options).has(measure_warning::unjoined_work));
}

TEST_CASE_METHOD(missing_work,
                 "Work on a stream that was not forked disqualifies, even if it ends in time",
                 "[measure][no-sanitizer-pace]")
{
  needs_driver_version(12050);
  options.gate_timeout  = 500ms;
  const std::string end = GENERATE("left alone", "joined", "awaited by the host");
  const auto body       = [&](cuda::stream_ref on) {
    test::spin(side.get(), 40us);
    if (end == "joined")
    {
      on.wait(side);
    }
    if (end == "awaited by the host")
    {
      side.sync();
    }
    std::this_thread::sleep_for(1ms);
    test::spin(on.get(), 5us);
  };
  CHECK(events::measure(stream, body, options).has(measure_warning::unjoined_work));
}

TEST_CASE_METHOD(missing_work, "Another thread's work is not taken for the body's", "[measure][no-sanitizer-pace]")
{
  test::spin(side.get(), 300ms);
  const events::measurement result = events::measure(stream, spin_for(5us), options);
  CHECK_FALSE(result.disqualified());
  CHECK(result.unjoined_check_skipped());
}

TEST_CASE_METHOD(missing_work, "The check never waits past max_time", "[measure][no-sanitizer-pace]")
{
  needs_driver_version(12050);
  options.max_time = 30ms;
  static_cast<void>(events::measure(stream, spin_for(5us), options));
  std::optional<test::gate> held;
  int calls       = 0;
  const auto body = [&](cudaStream_t on) {
    test::spin(on, 5us);
    if (++calls == 3) // The first trial.
    {
      held.emplace(side.get());
    }
  };
  CHECK(events::measure(stream, body, options).has(measure_warning::unjoined_work));
  CHECK((held && !held->is_open()));
}

TEST_CASE_METHOD(test::simulated_fixture, "A check that cannot hold the context says that it was skipped", "[measure]")
{
  if (test::ran_in_child({"SIMULATED_DRIVER_LACKS=cuCtxWaitEvent"}))
  {
    return;
  }
  const cuda::stream stream{test::device};
  const auto slow_to_launch = [](cudaStream_t on) {
    std::this_thread::sleep_for(1ms);
    test::spin(on, 5us);
  };
  const auto best = events::rank(stream, {{"only", slow_to_launch}}).best();
  CHECK((best && best->result.unjoined_check_skipped()));
}

TEST_CASE_METHOD(test::simulated_fixture, "On an older driver the result says that the check was skipped", "[measure]")
{
  if (test::ran_in_child({"SIMULATED_DRIVER_LACKS=cuCtxRecordEvent"}))
  {
    return;
  }
  const cuda::stream stream{test::device};
  const auto best = events::rank(stream, {{"only", spin_for(5us)}}).best();
  CHECK((best && best->result.unjoined_check_skipped() && best->result.warnings().empty()));
}

TEST_CASE_METHOD(missing_work,
                 "An error that compare hid from the other body is not lost",
                 "[measure][no-sanitizer-pace]")
{
  const std::string how = GENERATE("it recurs", "it happens once", "an exception follows");
  int calls             = 0;
  const auto body       = [&](cudaStream_t on) {
    test::spin(on, 5us);
    if (++calls == 3 || how == "it recurs")
    {
      mock_last_error = cudaErrorLaunchOutOfResources;
    }
    if (calls == 5 && how == "an exception follows")
    {
      throw std::logic_error{"mine"};
    }
  };
  const auto run = [&] { return events::compare(stream, spin_for(5us), body, options); };
  if (how == "an exception follows")
  {
    CHECK_THROWS_AS(run(), std::logic_error);
  }
  else
  {
    CHECK(run().candidate().launch_error() == cudaErrorLaunchOutOfResources);
  }
  CHECK(mock_last_error == (how == "it recurs" ? cudaErrorLaunchOutOfResources : cudaErrorInvalidValue));
}

TEST_CASE_METHOD(missing_work, "Another thread's bursts of work disqualify no body", "[measure][no-sanitizer-pace]")
{
  options.max_time = 200ms;
  std::atomic<bool> going{true};
  std::future<void> bursts;
  // The body's host time is longer than a pause, so trials are late, and each ends just as a pause begins.
  const auto body = [&](cudaStream_t on) {
    test::spin(on, 5us);
    if (!bursts.valid())
    {
      bursts = std::async(std::launch::async, [&] {
        for (; going; std::this_thread::sleep_for(1ms))
        {
          test::spin(side.get(), 4ms);
          side.sync();
        }
      });
    }
    std::this_thread::sleep_for(2ms);
  };
  const events::measurement result = events::measure(stream, body, options);
  going                            = false;
  bursts.get();
  CHECK_FALSE(result.has(measure_warning::unjoined_work));
}

TEST_CASE_METHOD(missing_work,
                 "Unjoined work is found in a body that leaves it in every eighth call",
                 "[measure][no-sanitizer-pace]")
{
  test::needs_gpu(); // The trials that fit into the check's time depend on the driver's speed.
  int calls       = 0;
  const auto body = [&](cuda::stream_ref on) { ++calls % 8 == 0 ? forking(false)(on) : test::spin(on.get(), 5us); };
  CHECK(events::measure(stream, body, options).has(measure_warning::unjoined_work));
}

TEST_CASE_METHOD(missing_work, "The body starts after all the work of the set-up", "[measure][no-sanitizer-pace]")
{
  const bool on_legacy = GENERATE(false, true);
  if (!on_legacy)
  {
    needs_driver_version(12050);
  }
  const cuda::stream_ref elsewhere = on_legacy ? cuda::stream_ref{cudaStreamLegacy} : cuda::stream_ref{side};
  options.max_samples              = 2;
  options.cold_cache               = GENERATE(false, true);
  CUevent setup_done               = nullptr;
  CU_CALL(cuEventCreate, &setup_done, CU_EVENT_DISABLE_TIMING);
  options.setup = [&](cudaStream_t) {
    test::spin(elsewhere.get(), 3ms);
    CU_CALL(cuEventRecord, setup_done, elsewhere.get());
  };
  const auto checking = [&](cudaStream_t on) {
    CHECK(CU_TRY(cuEventQuery, setup_done) == CUDA_SUCCESS);
    test::spin(on, 5us);
  };
  CHECK_FALSE(events::measure(stream, checking, options).disqualified());
  CU_CALL(cuEventDestroy, setup_done);
}

TEST_CASE_METHOD(missing_work, "The check spares a capture that it can see", "[measure][no-sanitizer-pace]")
{
  needs_driver_version(12050);
  static_cast<void>(events::measure(stream, spin_for(5us), options));
  options.setup     = spin_for(5us);
  CUstream blocking = nullptr;
  CU_CALL(cuStreamCreate, &blocking, CU_STREAM_DEFAULT);
  {
    test::capture capture{blocking};
    CHECK(events::measure(stream, spin_for(5us), options).unjoined_check_skipped());
    CHECK(capture.end());
  }
  CU_CALL(cuStreamDestroy, blocking);

  events::detail::stream_capture ours{side.get(), "capture"};
  CHECK(events::measure(stream, spin_for(5us), options).unjoined_check_skipped());
  events::detail::owned_graph graph;
  CHECK(ours.end(graph).status == cudaSuccess);
}

TEST_CASE_METHOD(missing_work, "A check that has invalidated a capture says so", "[measure][no-sanitizer-pace]")
{
  needs_driver_version(12050);
  static_cast<void>(events::measure(stream, spin_for(5us), options));
  test::capture capture{side.get()};
  CHECK_FAILS(events::measure(stream, spin_for(5us), options),
              cudaErrorStreamCaptureUnsupported,
              "has invalidated that capture. Turn check_unjoined off");
  CHECK_FALSE(capture.end());
}

TEST_CASE_METHOD(test::simulated_fixture, "On an older driver the body still waits for a cudaMemset", "[measure]")
{
  if (test::ran_in_child({"SIMULATED_DRIVER_LACKS=cuCtxRecordEvent"}))
  {
    return;
  }
  const cuda::stream stream{test::device};
  const test::context_scope current; // NVIDIA's stream_ref needs a context to query the legacy stream.
  const cuda::stream_ref legacy{cudaStreamLegacy};
  events::measure_options options;
  options.max_samples = 2;
  options.setup       = [&](cudaStream_t) { test::spin(legacy.get(), 3ms); };
  const auto body     = [&](cudaStream_t on) {
    CHECK(legacy.is_done());
    test::spin(on, 5us);
  };
  CHECK_FALSE(events::measure(stream, body, options).disqualified());
}
