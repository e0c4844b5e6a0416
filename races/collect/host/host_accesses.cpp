#include "host_accesses.h"

namespace races
{

bool host_accesses::is_protected(byte_range range, bool is_write)
{
  const auto lock = session_.lock();
  return pages_.forbids(range, is_write);
}

bool host_accesses::is_too_early(byte_range range, bool is_write)
{
  host_.poll_words();
  return watch_.is_too_early(range, is_write);
}

void host_accesses::report(byte_range range, bool is_write, const native_stack& stack, work_kind kind)
{
  operation op = make_operation(operation_kind::work);
  op.work_type = kind;
  op.accesses  = watch_.end_violated_watches(range, is_write);
  if (op.accesses.empty()) // Another thread came first.
  {
    return;
  }
  reader_.catch_up(); // A kernel that has just finished may have told the host, through a flag.
  op.site                = sites_.current(&stack);
  const bool is_new_site = session_.with_lock([&] { return reported_sites_.insert(op.site).second; });
  session_.emit(std::move(op));
  if (is_new_site)
  {
    reader_.drain(); // The program may be about to abort over what it reads.
  }
}

void host_accesses::check_against_kernels(byte_range range, bool is_write, work_kind kind, const void* caller)
{
  if (kernels_.must_tell(range, is_write))
  {
    const native_stack stack{caller, true};
    kernels_.tell({is_write ? access_kind::write : access_kind::read, range, nullptr}, kind, sites_.current(&stack));
  }
}

void host_accesses::touch_flags(byte_range range)
{
  for (const model_event& written : flags_.touch(range))
  {
    host_.learn(*written);
  }
}

fault_outcome host_accesses::on_page_fault(const page_fault& fault, const native_stack* stack)
{
  const byte_range touched{fault.address, fault.address + 1};
  if (!is_protected(touched, fault.is_write))
  {
    return stack != nullptr ? fault_outcome::resolved : fault_outcome::not_ours;
  }
  // The driver itself touches the memory of some copies, which the model checks as copies.
  if (in_handled_call())
  {
    const auto lock             = session_.lock();
    const byte_range of_copies  = watch_.pages_near(fault.address);
    const byte_range of_kernels = kernels_.pages_near(fault.address);
    const byte_range near{std::min(of_copies.begin, of_kernels.begin), std::max(of_copies.end, of_kernels.end)};
    pages_.add(near, page_request::open);
    open_for_driver_.emplace(&this_thread(), near);
    this_thread().has_open_pages = true;
    return fault_outcome::resolved;
  }
  // Since the host may be about to see a stream's word, that comes before the kernels.
  const bool meets_copy = is_too_early(touched, fault.is_write);
  if (!meets_copy)
  {
    touch_flags(touched);
  }
  const bool meets_kernel = kernels_.must_tell(touched, fault.is_write);
  if (meets_copy || meets_kernel)
  {
    if (stack == nullptr)
    {
      return fault_outcome::needs_stack;
    }
    const byte_range meant = fault.is_write ? touched : scanners_.meant_by(stack->frames[stack->first], fault.address);
    if (meets_copy && (fault.is_write || watch_.is_one_download(meant)))
    {
      report(touched, fault.is_write, *stack);
      return fault_outcome::resolved;
    }
    if (meets_kernel && (meant.size() == 1 || kernels_.is_one_result(meant)))
    {
      const access_kind kind =
        fault.is_atomic ? access_kind::atomic_write : (fault.is_write ? access_kind::write : access_kind::read);
      kernels_.tell({kind, touched, nullptr}, work_kind::host, sites_.current(stack));
    }
    touch_flags(touched);
  }

  const auto lock = session_.lock();
  watch_.count_neighbour(fault);
  kernels_.let_pass(fault);
  if (!pages_.forbids(touched, fault.is_write) || !fault.can_step)
  {
    return fault_outcome::resolved;
  }
  pages_.add(pages_around(touched), page_request::open);
  return fault_outcome::step_over;
}

void host_accesses::end_step(std::uint64_t address)
{
  end_io({address, address + 1});
}

void host_accesses::begin_io(byte_range buffer, bool is_write, const void* caller)
{
  if (is_protected(buffer, is_write) && !in_handled_call())
  {
    if (is_too_early(buffer, is_write))
    {
      report(buffer, is_write, native_stack{caller, true});
    }
    touch_flags(buffer);
    check_against_kernels(buffer, is_write, work_kind::host, caller);
  }
  const auto lock = session_.lock();
  // It may block for long, and no access to these pages is seen meanwhile.
  session_.count_unchecked(reason::shared_pages, is_write && watch_.has_download_near(buffer) ? 1 : 0);
  pages_.add(pages_around(buffer), page_request::open);
}

void host_accesses::end_io(byte_range buffer)
{
  const auto lock = session_.lock();
  pages_.remove(pages_around(buffer), page_request::open);
}

// Most frees are not of watched memory, and may come from under the driver's locks.
void host_accesses::before_free(byte_range range, const void* caller)
{
  if (!watch_.is_too_early(range, true) && !is_protected(range, true))
  {
    return;
  }
  if (is_too_early(range, true))
  {
    report(range, true, native_stack{caller, true}, work_kind::host_free);
  }
  check_against_kernels(range, true, work_kind::host_free, caller);
  kernels_.forget(range);
}

void host_accesses::end_call()
{
  const auto lock              = session_.lock();
  this_thread().has_open_pages = false;
  const auto [first, last]     = open_for_driver_.equal_range(&this_thread());
  std::for_each(first, last, [&](const auto& each) { pages_.remove(each.second, page_request::open); });
  open_for_driver_.erase(first, last);
}

} // namespace races
