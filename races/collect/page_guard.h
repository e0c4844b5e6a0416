// Page protection, and signal handlers that leave the program's own faults to the program.

#pragma once

#include "call_sites.h"

namespace races
{

enum class fault_outcome
{
  not_ours,
  resolved,
  step_over // The page is to be open for this one instruction, and then given to `restore_protection`.
};

// The user of this file defines these two. They run in signal handlers, on a stack of ordinary size.
fault_outcome on_page_fault(std::uint64_t address, bool is_write, bool can_step, const native_stack& stack);
void restore_protection(byte_range pages);

std::uint64_t page_size();

bool is_writable(std::uint64_t page);

// Takes flags of mprotect. The session is locked. Returns false if the pages cannot be protected.
bool protect_pages(byte_range pages, int protection);
void unprotect_pages(byte_range pages);

} // namespace races
