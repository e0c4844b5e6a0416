#include "driver_functions.h"

#include <algorithm>
#include <array>

namespace stalls
{
namespace
{

struct family
{
  std::string_view name; // Without suffixes. A star stands for any text.
  call_kind kind;
  signature parameters = signature::other;
};

// The first that matches counts.
constexpr std::array families{
  family{"cuLaunchKernel*", call_kind::launch},
  family{"cuLaunchCooperativeKernel", call_kind::launch},
  family{"cuGraphLaunch", call_kind::launch, signature::graph},
  family{"cuMemset*Async", call_kind::enqueue},
  family{"cuMemset*", call_kind::blocking_copy},
  family{"cuMemcpyDtoDAsync", call_kind::enqueue},
  family{"cuMemcpyPeerAsync", call_kind::enqueue},
  family{"cuMemcpy*Async", call_kind::copy},
  family{"cuMemcpy*", call_kind::blocking_copy},
  family{"cuEventRecord*", call_kind::record_event, signature::event_and_stream},
  family{"cuStreamWaitEvent", call_kind::wait_event, signature::stream_and_event},
  family{"cuStreamSynchronize", call_kind::sync_stream, signature::stream},
  family{"cuEventSynchronize", call_kind::sync_event, signature::event},
  family{"cuCtxSynchronize", call_kind::sync_context},
  family{"cuStreamQuery", call_kind::poll_stream, signature::stream},
  family{"cuEventQuery", call_kind::poll_event, signature::event},
  family{"cuMemAlloc", call_kind::allocate},
  family{"cuMemAllocPitch", call_kind::allocate},
  family{"cuMemAllocManaged", call_kind::allocate},
  family{"cuMemCreate", call_kind::allocate},
  family{"cuMemMap", call_kind::allocate},
  family{"cuMemSetAccess", call_kind::allocate},
  family{"cuArray*Create", call_kind::allocate},
  family{"cuMemFree", call_kind::free},
  family{"cuMemUnmap", call_kind::free},
  family{"cuMemRelease", call_kind::free},
  family{"cuArrayDestroy", call_kind::free},
  family{"cuMemAllocHost", call_kind::allocate_pinned},
  family{"cuMemHostAlloc", call_kind::allocate_pinned},
  family{"cuMemHostRegister", call_kind::allocate_pinned},
  family{"cuMemFreeHost", call_kind::free_pinned},
  family{"cuMemHostUnregister", call_kind::free_pinned},
  family{"cuModuleLoad*", call_kind::load_code},
  family{"cuLibraryLoad*", call_kind::load_code},
  family{"cuLaunchHostFunc", call_kind::hold_stream, signature::stream},
  family{"cuStreamAddCallback", call_kind::hold_stream, signature::stream},
  family{"cuStreamWaitValue*", call_kind::hold_stream, signature::stream},
  family{"cuStreamCreate", call_kind::non_blocking_stream, signature::new_stream},
  family{"cuStreamCreateWithPriority", call_kind::non_blocking_stream, signature::new_stream},
  family{"cuGreenCtxStreamCreate", call_kind::non_blocking_stream, signature::new_green_stream},
  family{"cuStreamBeginCapture*", call_kind::enqueue, signature::begin_capture},
  family{"cuStreamEndCapture", call_kind::enqueue, signature::end_capture},
};

bool matches(std::string_view pattern, std::string_view name)
{
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos)
  {
    return pattern == name;
  }
  const std::string_view tail = pattern.substr(star + 1);
  return name.size() >= star + tail.size() && name.substr(0, star) == pattern.substr(0, star)
      && name.substr(name.size() - tail.size()) == tail;
}

} // namespace

std::optional<driver_function> followed_function(std::string_view name)
{
  const std::string_view stem = name.substr(0, name.find('_'));
  const auto* const found =
    std::find_if(families.begin(), families.end(), [&](const family& each) { return matches(each.name, stem); });
  if (found == families.end())
  {
    return std::nullopt;
  }
  return driver_function{found->kind, found->parameters, name.find("_pt") != std::string_view::npos};
}

} // namespace stalls
