// Patching modules, and what a kernel's arguments tell.

#pragma once

#include "footprints.h"

namespace races
{

void patch_module(const Sanitizer_ResourceModuleData& module);
void forget_module(const Sanitizer_ResourceModuleData& module);
void forget_patches_of(CUcontext context);

struct kernel_arguments
{
  std::vector<map_argument> maps;
  std::vector<byte_range> pinned; // The allocations that they point into.
};

// Takes a launch's two ways of passing them. `function` may be a CUkernel.
kernel_arguments inspect_arguments(CUfunction function, void** pointers, void** extra);

// What a launch callback tells.
struct started_kernel
{
  id name              = 0;
  std::uint32_t slot   = 0;
  const char* obstacle = "unpatched"; // Why it has no slot.
};

started_kernel start_kernel(const Sanitizer_LaunchData& launch, launch_slots slots);

// Tells the model, and adds the kernel to those whose footprints are to be read.
void issue_kernel(id stream,
                  id site,
                  const started_kernel& kernel,
                  const kernel_arguments& arguments,
                  std::vector<pending_kernel>& pending);

// The sanitizer's callback for a launch that is not a graph's node.
void launch_begins(const Sanitizer_LaunchData& launch);

} // namespace races
