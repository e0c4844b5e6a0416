#include "early_accesses.h"

#include <utility>

namespace races
{
namespace
{

bool has_room_for_early_marks(const launch_slots& slots)
{
  return slots.block.size != 0 && slots.block.size <= device::exchange::most_launches / 2;
}

} // namespace

// All accesses of a kernel that never waits are early. They are marked apart only to learn their lines.
void early_accesses::prepare(const stream_info& stream, const loaded_kernel& kernel, launch_slots& slots)
{
  const bool marks_all  = (kernel.code.traits & never_waits) != 0 && !kernel.module->lines.empty();
  const bool marks_some = marks_all || !kernel.code.early.empty();
  const std::shared_ptr<footprint_table> table = reader_.table_of(stream.context);
  if (!table || !has_room_for_early_marks(slots))
  {
    return session_.count_unchecked(reason::programmatic, marks_some ? 1 : 0);
  }
  slots.finds_early = slots.finds_early || marks_some;

  // The bits of a kernel without early accesses matter too, if they were another's before.
  const std::uint64_t first = device::code_bit_of(kernel.address);
  const byte_range bits{first, first + kernel.code.instructions};
  bool is_current = false;
  bool is_taken   = false;
  {
    const auto lock = session_.lock();
    uploaded_[stream.context].for_each(bits, [&](byte_range part, const uploaded_code& each) {
      is_taken   = true;
      is_current = part.size() == bits.size() && each.module.lock() == kernel.module && each.code == &kernel.code
                && each.stream == stream.number;
    });
    if (is_current || (!marks_some && !is_taken))
    {
      return;
    }
    uploaded_[stream.context].assign(bits, {kernel.module, &kernel.code, stream.number});
  }
  const context_scope scope{driver_, stream.context};
  table->upload_early_code(stream.handle,
                           kernel.address,
                           kernel.code.early.empty() ? instruction_set(kernel.code.instructions, marks_all)
                                                     : kernel.code.early);
}

// That takes a tenth of a millisecond, so it is not repeated with arguments for which it has shown nothing new.
bool early_accesses::linger(const stream_info& stream,
                            const loaded_kernel& kernel,
                            std::uint64_t arguments,
                            launch_slots& slots)
{
  const std::shared_ptr<footprint_table> table = reader_.table_of(stream.context);
  if (!table || !has_room_for_early_marks(slots)
      || session_.with_lock([&] { return waiting_.count({kernel.address, arguments}) != 0; }))
  {
    return false;
  }
  slots.finds_early = true;
  const context_scope scope{driver_, stream.context};
  table->linger(stream.handle, slots.block.first);
  return true;
}

void early_accesses::end_lingering(const launch_slots& slots)
{
  if (const std::shared_ptr<footprint_table> table = reader_.table_of(slots.context))
  {
    table->end_lingering(slots.block.first);
  }
}

void early_accesses::add_footprint(const pending_kernel& kernel,
                                   footprint early,
                                   footprint& rest,
                                   const std::vector<device::instruction_bounds>& bounds)
{
  const auto lock     = session_.lock();
  const auto is_known = [&](const device::instruction_bounds& each) {
    const instruction_set& known = kernel.dependent->code.early;
    const std::uint64_t index    = (each.tag - kernel.dependent->address) / instruction_bytes;
    return index < known.size() && known[index];
  };
  if (kernel.lingered_for != 0 && std::all_of(bounds.begin(), bounds.end(), is_known))
  {
    if (constexpr std::size_t most_remembered = 1U << 16U; waiting_.size() == most_remembered)
    {
      waiting_.clear();
    }
    waiting_.emplace(kernel.dependent->address, kernel.lingered_for);
  }
  if (kernel.dependent && (kernel.dependent->code.traits & never_waits) != 0)
  {
    const footprint all = std::exchange(rest, {});
    early.insert(early.end(), all.begin(), all.end());
  }
  if (early.empty())
  {
    return;
  }
  operation part = make_operation(operation_kind::early_footprint, 0, kernel.number);
  part.accesses  = std::move(early);
  session_.emit(std::move(part));

  std::map<id, footprint> lines;
  for (auto each = bounds.begin(); kernel.dependent && each != bounds.end(); ++each)
  {
    if (const id site = code_.site_at(*kernel.dependent, each->tag & ~std::uint64_t{1}); site != 0)
    {
      lines[site].push_back(
        {(each->tag & 1U) != 0 ? access_kind::write : access_kind::read, {~each->inverted_begin, each->end}, nullptr});
    }
  }
  for (auto& [site, accesses] : lines)
  {
    operation line = make_operation(operation_kind::early_line, 0, kernel.number, site);
    line.accesses  = std::move(accesses);
    session_.emit(std::move(line));
  }
}

} // namespace races
