#include <support/faults.h>
#include <support/support.h>

#include <algorithm>
#include <map>

namespace test
{
namespace
{
constexpr const char* mode_exchange = "cuThreadExchangeStreamCaptureMode";

bool is_exempt(const std::string& call)
{
  static const std::set<std::string> others{
    "cuCtxPopCurrent",
    "cuDevicePrimaryCtxRelease",
    "cuLogsUnregisterCallback",
    "cuMemFree",
    "cuMemFreeAsync",
    "cuModuleUnload",
    "cuStreamEndCapture",
    "cuLaunchHostFunc"}; // The library never makes the last, so tests use it as their own work.
  return others.count(call) != 0 || call.find("Destroy") != std::string::npos;
}

//! Whether that exchange was to restore the mode. A scope passes the same address on its way in and out.
bool restores_mode(const std::vector<sim::call>& exchanges, int index)
{
  const auto same_scope = [&](const sim::call& call) { return call.arguments == exchanges.at(index).arguments; };
  return std::count_if(exchanges.begin(), exchanges.begin() + index, same_scope) % 2 == 1;
}

void fail_one_call(const std::function<void(const attempt&)>& act,
                   const fault_plan& plan,
                   const std::string& call,
                   int earlier)
{
  CAPTURE(call, earlier);
  plan.before();
  const call_log log;
  injected_failure failure{call, CUDA_ERROR_OUT_OF_MEMORY, earlier};
  bool thrown         = false;
  const attempt retry = [&](const std::function<void()>& step) {
    try
    {
      step();
    }
    catch (const cuda_events::event_error& caught)
    {
      INFO(caught.what());
      REQUIRE_FALSE(std::exchange(thrown, true));
      CHECK_THAT(caught, error(cudaErrorMemoryAllocation, "CUDA_ERROR_OUT_OF_MEMORY (2) from " + call));
      if (plan.sampled == 0)
      {
        step();
      }
    }
  };
  retry([&] { act(retry); });

  const bool happened      = failure.happened(); // Code that polls makes more calls in one run than in another.
  const bool restoring     = happened && call == mode_exchange && restores_mode(log.calls(call), earlier);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CU_CALL(cuThreadExchangeStreamCaptureMode, &mode);
  CHECK((mode == CU_STREAM_CAPTURE_MODE_GLOBAL || restoring));
  CHECK(current_context() == nullptr);
  CHECK((thrown || !happened || restoring || plan.absorbed.count(call) != 0));
}
} // namespace

void fail_each_call(const std::function<void(const attempt&)>& act, const fault_plan& plan)
{
  std::map<std::string, int> counts;
  for (int run = 0; run < 2; ++run) // The first may make calls that no later one does.
  {
    plan.before();
    const call_log log;
    act([](const std::function<void()>& step) { step(); });
    counts.clear();
    for (const std::string& call : log.names())
    {
      ++counts[call];
    }
  }
  REQUIRE_FALSE(counts.empty());
  for (const auto& [call, count] : counts)
  {
    for (int earlier = 0; earlier < count && !is_exempt(call);)
    {
      fail_one_call(act, plan, call, earlier);
      earlier = plan.sampled == 0 || earlier + 1 < plan.sampled ? earlier + 1 : (8 * earlier) + 2;
    }
  }
}
} // namespace test
