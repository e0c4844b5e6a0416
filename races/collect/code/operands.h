// What an instruction computes, and from what. Like instruction.h, this comes from comparing cubins with listings.

#pragma once

#include "instruction.h"

#include <vector>

namespace races
{

// Where a thread keeps a value: a register, a uniform register, a predicate, or a word of its stack frame.
using location = std::uint16_t;

constexpr location stack_pointer   = 1;
constexpr location first_uniform   = 256;
constexpr location first_predicate = 384; // There are eight, and then eight uniform ones.
constexpr location first_slot      = 400;
constexpr location location_count  = 768;

// A predicate's number times two, plus 1 if it is negated.
using condition = std::uint8_t;

struct operands
{
  std::vector<location> results;
  std::vector<location> inputs;
  std::vector<location> address; // In global memory, with all else that chooses the bytes there.
  std::optional<condition> guard;
  std::optional<constant_operand> parameter; // A read of the bank that holds the arguments.

  bool only_loads_parameter = false;
  bool is_copy              = false; // It computes nothing.
  bool is_address_whole     = false; // Only a number in the code is added to one pair of registers.
  bool ignores_guard        = false; // Where it does not run, its result is taken to be unused.
  bool is_partial           = false; // It may leave the results as they were.
  bool loads_global         = false;
  bool stores_global        = false;
  bool loads_shared         = false;
  bool stores_shared        = false;
  bool is_opaque            = false; // Its results also depend on something that we do not follow, such as a clock.
  bool has_tensor_map       = false;
  bool is_byte              = false; // It loads or stores one byte of shared memory.
  bool counts               = false; // It is an atomic addition in global memory, with a result.
};

struct stack_frame
{
  bool is_fixed; // Otherwise it is taken as one array.
  bool has_pointers; // A generic store may reach it.
};

// Nothing for an instruction that we do not know.
std::optional<operands> operands_of(const instruction& code, stack_frame frame);

} // namespace races
