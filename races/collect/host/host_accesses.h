// Judges the host's accesses to protected pages, whether they fault or are made by a system call.

#pragma once

#include "host_knowledge.h"
#include "string_functions.h"

namespace races
{

class host_accesses final : public fault_handler
{
public:
  host_accesses(session& state,
                call_sites& sites,
                footprint_reader& reader,
                page_protection& pages,
                host_watch& watch,
                flag_watch& flags,
                kernel_watch& kernels,
                host_knowledge& host)
      : session_(state)
      , sites_(sites)
      , reader_(reader)
      , pages_(pages)
      , watch_(watch)
      , flags_(flags)
      , kernels_(kernels)
      , host_(host)
  {
    set_fault_handler(state, *this);
  }

  fault_outcome on_page_fault(const page_fault& fault, const native_stack* stack) override;
  void end_step(std::uint64_t address) override;

  [[nodiscard]] std::uint64_t protection_changes() const override
  {
    return pages_.changes();
  }

  // The buffer's pages are open between these two, also if a copy begins meanwhile.
  void begin_io(byte_range buffer, bool is_write, const void* caller);
  void end_io(byte_range buffer);

  // The program frees or unmaps memory of its own.
  void before_free(byte_range range, const void* caller);

  // Protects the pages again that the driver has touched in this thread's call.
  void end_call();

private:
  bool is_protected(byte_range range, bool is_write);
  bool is_too_early(byte_range range, bool is_write);
  void report(byte_range range, bool is_write, const native_stack& stack, work_kind kind = work_kind::host);
  void check_against_kernels(byte_range range, bool is_write, work_kind kind, const void* caller);
  void touch_flags(byte_range range);

  session& session_;
  call_sites& sites_;
  footprint_reader& reader_;
  page_protection& pages_;
  host_watch& watch_;
  flag_watch& flags_;
  kernel_watch& kernels_;
  host_knowledge& host_;
  string_functions scanners_;
  std::set<id> reported_sites_;
  std::multimap<const thread_state*, byte_range> open_for_driver_;
};

} // namespace races
