#include "memory_map.h"

namespace races
{
void memory_map::add(id stream, live_allocation made, id site)
{
  made.site       = site;
  made.number     = session_.new_id();
  operation op    = make_operation(operation_kind::allocate, stream, 0, site);
  op.address      = made.range.begin;
  op.value        = made.range.size();
  op.memory       = made.kind;
  const auto lock = session_.lock();
  if (!made.range.empty())
  {
    live_.assign(made.range, made);
    allocated_.assign(made.range, true);
    bounds_ = {std::min(bounds_.begin, made.range.begin), std::max(bounds_.end, made.range.end)};
    session_.emit(std::move(op));
  }
  if (made.is_shared())
  {
    watched_regions_.add(made.range);
  }
  if (made.is_shared() && made.kind == memory_kind::managed)
  {
    managed_[made.range.begin] = made.range;
  }
}

bool memory_map::remove(std::uint64_t address)
{
  const auto lock                            = session_.lock();
  const std::optional<live_allocation> found = find(address);
  if (found)
  {
    live_.erase(found->range);
    managed_.erase(found->range.begin);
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
    own_regions_.add(range);
  }
}

void memory_map::set_has_blocks(byte_range allocation)
{
  const auto lock = session_.lock();
  if (live_allocation* const found = live_.find_exactly(allocation))
  {
    found->has_blocks = true;
  }
}

bool memory_map::was_allocated(byte_range range) const
{
  const auto lock = session_.lock();
  bool found      = false;
  allocated_.for_each(range, [&](byte_range, bool) { found = true; });
  return found;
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
  return found && found->is_shared() && found->kind == memory_kind::pinned ? found : std::nullopt;
}

std::optional<live_allocation> memory_map::shared_allocation(std::uint64_t address) const
{
  const std::optional<live_allocation> found = may_be_watched({address, address + 1}) ? find(address) : std::nullopt;
  return found && found->is_shared() ? found : std::nullopt;
}

bool memory_map::overlaps_shared(byte_range range) const
{
  bool found = false;
  for_each(range, [&](byte_range, const live_allocation& each) { found = found || each.is_shared(); });
  return found;
}

std::vector<byte_range> memory_map::managed_allocations(std::size_t most) const
{
  const auto lock = session_.lock();
  std::vector<byte_range> ranges;
  for (auto at = managed_.begin(); at != managed_.end() && managed_.size() <= most; ++at)
  {
    ranges.push_back(at->second);
  }
  return ranges;
}

void memory_map::add_pageable(byte_range range)
{
  watched_regions_.add(range);
  own_regions_.add(range);
}

} // namespace races
