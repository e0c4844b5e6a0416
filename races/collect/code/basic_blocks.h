// A kernel as a graph of basic blocks, with a copy of each subroutine for each of its calls.

#pragma once

#include "cubin.h"
#include "instruction.h"

namespace races
{

struct basic_block
{
  std::size_t begin; // Its instructions.
  std::size_t end;
  std::vector<std::size_t> targets{}; // The blocks that its last instruction may jump to.
  std::optional<std::size_t> next{}; // The one that follows if it does not jump.
  bool jumps_if_guard_holds = false;
  bool can_end              = false; // Other than by a trap.
  std::vector<std::size_t> controlled{}; // Those that run or not, depending on whether and where it jumps.
};

// The first block is empty, and stands for the kernel's end. Nothing if a jump's targets are unknown, or the graph
// would be too large.
std::optional<std::vector<basic_block>>
blocks_of(const cubin& image, std::string_view kernel, const std::vector<instruction>& code);

} // namespace races
