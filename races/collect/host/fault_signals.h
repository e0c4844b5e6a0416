// Signal handlers for protected pages, which leave the program's own faults to the program.

#pragma once

#include "../../../common/call_sites.h"
#include "../session/session.h"

namespace races
{

struct page_fault
{
  std::uint64_t address;
  bool is_write;
  bool is_atomic;
  bool can_step;
};

enum class fault_outcome
{
  not_ours,
  resolved,
  needs_stack, // The fault is to be given again, with the stack, which takes too long to get for every one.
  step_over // The page has been opened for this one instruction, and is then to be given to `end_step`.
};

// Its functions run in signal handlers, on a stack of ordinary size.
class fault_handler
{
public:
  virtual fault_outcome on_page_fault(const page_fault& fault, const native_stack* stack) = 0;
  virtual void end_step(std::uint64_t address)                                            = 0;

  // It rises whenever a page's protection changes.
  [[nodiscard]] virtual std::uint64_t protection_changes() const = 0;

protected:
  ~fault_handler() = default;
};

// Signal handlers belong to the process, so there is only one. It is set before any page is protected.
void set_fault_handler(session& state, fault_handler& handler);

// Puts our signal handlers in front of the program's, unless they are there. The session is locked. Returns false if
// faults cannot be handled, as on processors other than x86-64.
bool catch_faults();

} // namespace races
