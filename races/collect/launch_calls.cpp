// The driver's functions that launch one kernel.

#include "call_sites.h"
#include "kernels.h"
#include "node_sites.h"
#include "ordering.h"

#include <utility>

namespace races
{
namespace
{

struct launch_state
{
  bool is_expected = false;
  launch_slots slots;
  std::optional<started_kernel> kernel;
};

thread_local launch_state current_launch;

void apply_attributes(const CUlaunchConfig& config, id stream, id site)
{
  for (const CUlaunchAttribute* each = config.attrs; each != config.attrs + config.numAttrs; ++each)
  {
    CUevent event = each->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ? each->value.programmaticEvent.event : nullptr;
    event = each->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT ? each->value.launchCompletionEvent.event : event;
    if (event != nullptr)
    {
      record_event(stream, event, site);
    }
    if (event != nullptr
        || (each->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            && each->value.programmaticStreamSerializationAllowed != 0))
    {
      count_unchecked("programmatic");
    }
  }
}

after_call
launch(const CUlaunchConfig& config, const api_call& call, CUfunction function, void** pointers, void** extra)
{
  const std::optional<stream_info> stream = running_stream(config.hStream, call);
  if (!stream)
  {
    return note_captured_node(config.hStream, call);
  }
  const launch_slots slots = reserve_slots(stream->context, 1);
  current_launch           = {true, slots, std::nullopt};
  return [=](bool succeeded) {
    const std::optional<started_kernel> kernel = std::exchange(current_launch, {}).kernel;
    if (!succeeded)
    {
      return return_slots(slots);
    }
    const id site = current_site();
    std::vector<pending_kernel> pending;
    issue_kernel(
      stream->number, site, kernel.value_or(started_kernel{}), inspect_arguments(function, pointers, extra), pending);
    apply_attributes(config, stream->number, site);
    read_when_finished(*stream, slots, std::move(pending));
  };
}

CUlaunchConfig on(CUstream stream)
{
  CUlaunchConfig config{};
  config.hStream = stream;
  return config;
}

template <class Parameters>
after_call launch_plain(const Parameters& given, const api_call& call)
{
  return launch(on(given.hStream), call, given.f, given.kernelParams, given.extra);
}

template <class Parameters>
after_call launch_cooperative(const Parameters& given, const api_call& call)
{
  return launch(on(given.hStream), call, given.f, given.kernelParams, nullptr);
}

template <class Parameters>
after_call launch_configured(const Parameters& given, const api_call& call)
{
  return given.config != nullptr ? launch(*given.config, call, given.f, given.kernelParams, given.extra) : after_call{};
}

} // namespace

void launch_begins(const Sanitizer_LaunchData& launch)
{
  if (current_launch.is_expected && !current_launch.kernel)
  {
    current_launch.kernel = start_kernel(launch, current_launch.slots);
    return;
  }
  assign_slot(launch);
  if (current_launch.is_expected || !in_handled_call()) // The driver makes some copies with kernels of its own.
  {
    count_unchecked("unknown_calls");
  }
}

void watch_launches()
{
  RACES_ON_BOTH(cuLaunchKernel, ptsz, launch_plain);
  RACES_ON_BOTH(cuLaunchKernelEx, ptsz, launch_configured);
  RACES_ON_BOTH(cuLaunchCooperativeKernel, ptsz, launch_cooperative);
}

} // namespace races
