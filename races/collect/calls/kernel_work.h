// A kernel as the model is told of it, whether it was launched alone or as a graph's node.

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
  bool is_node      = false;
};

// A launch that is to run from the copy of its module.
struct unmarked_kernel
{
  kernel_ptr code;
  CUfunction copy;
  bool is_dependent;
  predicted_footprint predicted;
};

// The kernel of a launch with this handle, if such a launch could be unmarked.
kernel_ptr candidate_for(collector& tool, CUfunction handle, const stream_info& stream);

// For the stream's next launch. Nothing if it is to be marked. It calls the driver.
std::optional<unmarked_kernel> leave_unmarked(collector& tool,
                                              const stream_info& stream,
                                              const kernel_ptr& kernel,
                                              const launch_details& launch,
                                              bool is_dependent,
                                              bool takes_spot_check = true);

// From the callback of a marked launch. `handle` is the function as the program gave it, or null.
started_kernel start_kernel(collector& tool, const Sanitizer_LaunchData& launch, launch_slots slots, CUfunction handle);

// Tells the model, and adds the kernel to those whose footprints are to be read.
void issue_kernel(collector& tool,
                  const stream_info& stream,
                  const started_kernel& kernel,
                  const launch_details& launch,
                  std::vector<pending_kernel>& pending);

// The same for an unmarked collective, whose end the model must see, since it may be waiting for another process.
void issue_collective(collector& tool,
                      const stream_info& stream,
                      unmarked_kernel kernel,
                      const launch_details& launch,
                      std::vector<pending_kernel>& pending);

// Tells the model, with the footprint.
void issue_kernel(collector& tool, const stream_info& stream, unmarked_kernel kernel, const launch_details& launch);

} // namespace races
