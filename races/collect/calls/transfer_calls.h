// What the handlers of copies, memsets and the like have in common.

#pragma once

#include "collector.h"

namespace races
{

template <class Parameters, class = void>
inline constexpr bool is_async = false;

template <class Parameters>
inline constexpr bool is_async<Parameters, std::void_t<decltype(Parameters::hStream)>> = true;

// Tells the model of a transfer whose call has succeeded, and of what that call has waited for.
void issue_transfer(collector& tool, const stream_info& stream, const transfer& described, bool is_async_call);

// `describe` is called only after the driver has accepted the parameters.
template <class Parameters, class Describe>
after_call transfer_call(collector& tool, const Parameters& given, const api_call& call, Describe describe)
{
  CUstream handle = nullptr;
  if constexpr (is_async<Parameters>)
  {
    handle = given.hStream;
  }
  const std::optional<stream_info> stream = tool.streams.running(handle, call);
  if (!stream)
  {
    return locate_captured_node(tool, handle, call);
  }
  return on_success([&, describe, stream] { issue_transfer(tool, *stream, describe(given), is_async<Parameters>); });
}

} // namespace races
