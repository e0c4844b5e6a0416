#include "memory_map.h"

namespace races
{
namespace
{

bool is_programs_pinned(const live_allocation& memory)
{
  return memory.kind == memory_kind::pinned && memory.owner != memory_owner::nccl;
}

constexpr unsigned region_shift = 21;

} // namespace

void memory_map::add(id stream, const live_allocation& made, id site)
{
  operation op    = make_operation(operation_kind::allocate, stream, 0, site);
  op.address      = made.range.begin;
  op.value        = made.range.size();
  op.memory       = made.kind;
  const auto lock = session_.lock();
  if (!made.range.empty())
  {
    live_.assign(made.range, made);
    session_.emit(std::move(op));
  }
  if (is_programs_pinned(made))
  {
    any_region(made.range, region_shift, pinned_regions_.size(), [&](std::size_t at) {
      pinned_regions_[at] = true;
      return false;
    });
  }
}

bool memory_map::remove(std::uint64_t address)
{
  const auto lock                            = session_.lock();
  const std::optional<live_allocation> found = find(address);
  if (found)
  {
    live_.erase(found->range);
  }
  return found.has_value();
}

void memory_map::free_in_order(id stream, std::uint64_t address, id site)
{
  operation op = make_operation(operation_kind::free, stream, 0, site);
  op.address   = address;
  if (remove(address))
  {
    session_.emit(std::move(op));
  }
}

void memory_map::set_registered(byte_range range)
{
  const auto lock = session_.lock();
  if (std::optional<live_allocation> found = find(range.begin))
  {
    live_.erase(found->range);
    found->range         = range;
    found->is_registered = true;
    live_.assign(range, *found);
  }
}

std::optional<live_allocation> memory_map::find(std::uint64_t address) const
{
  const auto lock                    = session_.lock();
  const live_allocation* const found = live_.find(address);
  return found != nullptr ? std::optional{*found} : std::nullopt;
}

std::optional<live_allocation> memory_map::pinned_allocation(std::uint64_t address) const
{
  const std::optional<live_allocation> found = find(address);
  return found && is_programs_pinned(*found) ? found : std::nullopt;
}

bool memory_map::overlaps_pinned(byte_range range) const
{
  const auto lock = session_.lock();
  bool found      = false;
  live_.for_each(range, [&](byte_range, const live_allocation& each) { found = found || is_programs_pinned(each); });
  return found;
}

bool memory_map::may_be_pinned(byte_range range) const
{
  return any_region(
    range, region_shift, pinned_regions_.size(), [&](std::size_t at) { return pinned_regions_[at].load(); });
}

} // namespace races
