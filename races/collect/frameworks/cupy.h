// Follows the blocks of CuPy's memory pools, through a MemoryHook. Each thread has its own hooks.

#pragma once

#include "../../../common/callers.h"
#include "../session/session.h"
#include "allocator_blocks.h"

namespace races
{

bool is_cupy(const caller_list& stack);

// Its functions take the GIL, so they are for the exit of a call that CuPy has made, which takes it next anyway.
class cupy
{
public:
  cupy(session& state, callers& stacks, allocator_blocks& blocks)
      : session_(state)
      , callers_(stacks)
      , blocks_(blocks)
  {}

  // CuPy has allocated this from the driver. If the thread had no hook yet, that has missed the block.
  void add_allocation(byte_range made);

  // A thread whose blocks all come from the pool is noticed by its first launches.
  void add_launch();

private:
  void attach(byte_range first_block);

  session& session_;
  callers& callers_;
  allocator_blocks& blocks_;
  std::atomic<bool> is_in_use_{false};
  std::atomic<bool> has_failed_{false};
};

} // namespace races
