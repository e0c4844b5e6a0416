// What a kernel's machine code tells that its patches cannot.

#pragma once

#include "../../model/operation.h"
#include "control_flow.h"
#include "cubin.h"

#include <unordered_map>

namespace races
{

struct kernel_code
{
  std::uint16_t traits     = 0;
  std::size_t instructions = 0;
  instruction_set early{}; // Those that can run only before the grid wait. It is empty if none of them matters.
  bool may_skip_wait       = false; // A path leads to other accesses without a grid wait.
  bool may_follow_pointers = false; // It may reach memory that no argument points to.
  bool runs_in_copy        = false; // It does the same if it is launched from a copy of its module.
  footprint constants{}; // Their addresses are offsets in the bank.
};

// By name.
std::unordered_map<std::string, kernel_code> kernels_in(const cubin& image);

// In ascending order.
std::vector<cubin_symbol> constant_variables(const cubin& image);

} // namespace races
