// A kernel is interpreted by its name: the collector's own as themselves, and every other as `touch`.

#pragma once

#include "objects.h"

// The kernels of one launch, of a kernel or a graph, all get the callback data that was set first.
struct Sanitizer_Launch_st
{
  std::uint64_t next_grid_id; // A launch's ids are consecutive, whatever other threads launch meanwhile.
  const void* callback_data = nullptr;
};

namespace scripted
{

operation kernel_operation(const CUDA_KERNEL_NODE_PARAMS& kernel);

// Takes the launch's next grid id.
Sanitizer_LaunchData describe(const CUDA_KERNEL_NODE_PARAMS& kernel, CUstream_st& stream, Sanitizer_Launch_st& launch);

// The address of the first with one of these opcodes, or 0.
std::uint64_t first_instruction(const CUfunc_st& function, std::initializer_list<unsigned> opcodes);

// For use after the launch's callback.
action kernel_action(const operation& content, const Sanitizer_LaunchData& launch);

} // namespace scripted
