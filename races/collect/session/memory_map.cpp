#include "memory_map.h"

namespace races
{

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
}

bool memory_map::remove(std::uint64_t address)
{
  const auto lock                            = session_.lock();
  const std::optional<live_allocation> found = find(address);
  if (found)
  {
    live_.erase(found->range);
    registered_.erase(found->range);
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

void memory_map::add_registered(byte_range range)
{
  const auto lock = session_.lock();
  registered_.assign(range, range);
}

std::optional<live_allocation> memory_map::find(std::uint64_t address) const
{
  const auto lock                    = session_.lock();
  const live_allocation* const found = live_.find(address);
  return found != nullptr ? std::optional{*found} : std::nullopt;
}

std::optional<byte_range> memory_map::pinned_allocation(std::uint64_t address) const
{
  const std::optional<live_allocation> found = find(address);
  return found && found->kind == memory_kind::pinned ? std::optional{found->range} : std::nullopt;
}

bool memory_map::overlaps_pinned(byte_range range) const
{
  const auto lock = session_.lock();
  bool found      = false;
  live_.for_each(range,
                 [&](byte_range, const live_allocation& each) { found = found || each.kind == memory_kind::pinned; });
  return found;
}

byte_range memory_map::pinned_pages(byte_range range) const
{
  const auto lock                    = session_.lock();
  const byte_range* const registered = registered_.find(range.begin);
  return registered != nullptr ? *registered : byte_range{0, std::uint64_t{1} << 63U};
}

} // namespace races
