// Finds the instructions whose results reach some accesses to global memory.

#pragma once

#include "basic_blocks.h"
#include "operands.h"

namespace races
{

enum class slice_kind
{
  copies, // They reach an address unchanged.
  values, // They reach an address.
  with_control // They may instead decide whether one of the accesses runs, or an instruction of the slice.
};

// For each instruction, a bit for each result that is needed. All are set if it is needed for another effect.
using slice = std::vector<std::uint8_t>;

// It is followed through registers, the stack frame and shared memory, and ends at loads from global memory. One of the
// `starts` is in it only if its own result is needed.
slice backward_slice(const std::vector<operands>& code,
                     const std::vector<basic_block>& blocks,
                     const std::vector<bool>& starts,
                     slice_kind kind);

} // namespace races
