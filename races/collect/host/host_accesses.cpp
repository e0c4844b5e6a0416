#include "host_accesses.h"

namespace races
{

fault_outcome
host_accesses::on_page_fault(std::uint64_t address, bool is_write, bool can_step, const native_stack& stack)
{
  if (!watch_.guards(address))
  {
    return fault_outcome::not_ours;
  }
  // The driver itself touches the memory of some copies, which the model checks as copies.
  if (!in_handled_call())
  {
    host_.poll_words();
  }
  if (!in_handled_call() && watch_.end_watches_that_forbid(address, is_write))
  {
    reader_.catch_up(); // A kernel that has just finished may have told the host, through a flag.
    operation op           = make_operation(operation_kind::work, host_stream, 0, sites_.current(&stack));
    op.work_type           = work_kind::host;
    op.accesses            = {{is_write ? access_kind::write : access_kind::read, {address, address + 1}, nullptr}};
    const bool is_new_site = session_.with_lock([&] { return reported_sites_.insert(op.site).second; });
    session_.emit(std::move(op));
    if (is_new_site)
    {
      reader_.drain(); // The program may be about to abort over what it reads.
    }
    return fault_outcome::resolved;
  }
  return watch_.allow_step(address, can_step && !in_handled_call()) ? fault_outcome::step_over
                                                                    : fault_outcome::resolved;
}

} // namespace races
