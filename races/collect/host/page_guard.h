// Page protection, and signal handlers that leave the program's own faults to the program.

#pragma once

#include "../sites/call_sites.h"

namespace races
{

enum class fault_outcome
{
  not_ours,
  resolved,
  step_over // The page is to be open for this one instruction, and then given to `restore_protection`.
};

// Its functions run in signal handlers, on a stack of ordinary size.
class fault_handler
{
public:
  virtual fault_outcome
  on_page_fault(std::uint64_t address, bool is_write, bool can_step, const native_stack& stack) = 0;
  virtual void restore_protection(byte_range pages)                                             = 0;

protected:
  ~fault_handler() = default;
};

// Signal handlers belong to the process, so there is only one. It is set before any page is protected.
void set_fault_handler(session& state, fault_handler& handler);

std::uint64_t page_size();

bool is_writable(std::uint64_t page);

// Takes flags of mprotect. The session is locked. Returns false if the pages cannot be protected.
bool protect_pages(byte_range pages, int protection);
void unprotect_pages(byte_range pages);

} // namespace races
