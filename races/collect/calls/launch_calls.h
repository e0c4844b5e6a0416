// Launches of kernels, alone or as a graph's nodes.

#pragma once

#include "collector.h"

namespace races
{

// What a launch callback tells.
struct started_kernel
{
  id name            = 0;
  std::uint32_t slot = 0;
  reason obstacle    = reason::unpatched; // Why it has no slot.
  bool is_collective = false;
  kernel_ptr code{};
};

// What is known of a kernel's launch before it.
struct launch_details
{
  id site;
  const kernel_arguments& arguments;
  kernel_ptr dependent{}; // Its code, if it may overlap the kernels before it.
  bool has_lingered = false;
  bool can_watch    = true; // Whether the host's use of its memory can be.
};

started_kernel start_kernel(collector& tool, const Sanitizer_LaunchData& launch, launch_slots slots);

// Tells the model, and adds the kernel to those whose footprints are to be read.
void issue_kernel(collector& tool,
                  const stream_info& stream,
                  const started_kernel& kernel,
                  const launch_details& launch,
                  std::vector<pending_kernel>& pending);

// The sanitizer's callback for a launch that is not a graph's node.
void launch_begins(collector& tool, const Sanitizer_LaunchData& launch);

} // namespace races
