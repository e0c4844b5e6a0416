#include <support/driver.h>
#include <support/fixture.h>
#include <support/simulated.h>

#include <cuda_events/detail/driver/core_choice.h>

#include <catch2/catch_test_macros.hpp>

#include <cstdlib>

namespace test
{
namespace
{
//! Empties the thread's context stack, and gives what it held.
std::vector<CUcontext> pop_all_contexts()
{
  std::vector<CUcontext> stack;
  CUcontext top = nullptr;
  while (CU_TRY(cuCtxGetCurrent, &top) == CUDA_SUCCESS && top != nullptr
         && CU_TRY(cuCtxPopCurrent, &top) == CUDA_SUCCESS)
  {
    stack.push_back(top);
  }
  return stack;
}

void check_nothing_leaked(const sim::live_handles& before, const sim::live_handles& after)
{
  CHECK(after.events == before.events);
  CHECK(after.streams == before.streams);
  CHECK(after.graphs == before.graphs);
  CHECK(after.graph_execs == before.graph_execs);
  CHECK(after.allocations == before.allocations);
  CHECK(after.captures_running == before.captures_running);
}
} // namespace

void needs_driver()
{
  if (!has_driver())
  {
    if (std::getenv("CUDA_EVENTS_TEST_NEEDS_GPU") != nullptr)
    {
      FAIL("the tests were configured for a GPU, but the driver does not start");
    }
    SKIP("needs a GPU, or the simulated driver on LD_LIBRARY_PATH");
  }
}

void needs_simulated_driver()
{
  if (!on_simulated_driver())
  {
    SKIP("needs the simulated driver");
  }
}

void needs_gpu()
{
  needs_driver();
  if (on_simulated_driver())
  {
    SKIP("needs a GPU");
  }
}

void needs_two_devices()
{
  needs_driver();
  if (device_count() < 2)
  {
    SKIP("needs two devices");
  }
}

void needs_our_core()
{
#if !CUDA_EVENTS_OWN_CORE
  SKIP("needs our core: NVIDIA's differs here");
#endif
}

fixture::fixture()
    : fixture(needs_driver, false)
{}

fixture::fixture(void (*need)(), bool with_context)
{
  need();
  pop_all_contexts(); // A test without a fixture may have left one.
  if (with_context)
  {
    contexts_ = {primary_context()};
    CU_CALL(cuCtxPushCurrent, contexts_.front());
  }
  if (auto* simulated = simulated_driver())
  {
    before_ = simulated->live();
  }
}

void fixture::allow_one_kept_stream()
{
  may_keep_stream_ = true;
}

fixture::~fixture()
{
  INFO("the fixture checks what the test left behind");
  if (auto* simulated = simulated_driver())
  {
    simulated->cancel_failure();
    simulated->reuse_handles(true);
    simulated->set_conditions({});
    simulated->throttle(0, 0);
    const sim::live_handles after = simulated->live();
    before_.streams += may_keep_stream_ && after.streams > before_.streams ? 1 : 0;
    check_nothing_leaked(before_, after);
  }
  const std::vector<CUcontext> context_stack = pop_all_contexts();
  CHECK(context_stack == contexts_);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CU_TRY(cuThreadExchangeStreamCaptureMode, &mode);
  CHECK(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}
} // namespace test
