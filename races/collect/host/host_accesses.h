// Judges the host's accesses to protected pages.

#pragma once

#include "host_knowledge.h"

namespace races
{

class host_accesses final : public fault_handler
{
public:
  host_accesses(session& state, call_sites& sites, footprint_reader& reader, host_watch& watch, host_knowledge& host)
      : session_(state)
      , sites_(sites)
      , reader_(reader)
      , watch_(watch)
      , host_(host)
  {
    set_fault_handler(state, *this);
  }

  fault_outcome on_page_fault(std::uint64_t address, bool is_write, bool can_step, const native_stack& stack) override;

  void restore_protection(byte_range pages) override
  {
    watch_.restore_protection(pages);
  }

private:
  session& session_;
  call_sites& sites_;
  footprint_reader& reader_;
  host_watch& watch_;
  host_knowledge& host_;
  std::set<id> reported_sites_;
};

} // namespace races
