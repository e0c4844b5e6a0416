// Call stacks, each written once and then known by its number. The command turns addresses into lines.

#pragma once

#include "../model/operation.h"

namespace races
{

// Loads what a first stack would load, which is not safe in every callback.
void prepare_call_sites();

// In a signal handler, it starts at the instruction `faulting`.
struct native_stack
{
  explicit native_stack(const void* faulting = nullptr);

  std::array<void*, 48> frames;
  int first = 0;
  int end;
};

// Whether the thread is in a call of one of NVIDIA's shared math libraries.
bool is_in_math_library();

// The thread's Python stack if it has one, or else its native stack, or the one given.
id current_site(const native_stack* native = nullptr);

} // namespace races
