// Which allocation an address belonged to when an operation was issued. Kernels are checked after they have run, by
// when the address may have been allocated again.

#pragma once

#include "finding.h"
#include "range_map.h"

#include <deque>

namespace races
{

class allocations
{
public:
  using pointer = std::shared_ptr<allocation>;

  // No operation before the tick `oldest_unchecked` will be asked about.
  pointer add(const allocation& made, std::uint64_t oldest_unchecked)
  {
    constexpr std::size_t most_recent = 4096; // More than a few launch queues hold.
    pointer added                     = recent_.emplace_back(std::make_shared<allocation>(made));
    for (; !recent_.empty() && (recent_.front()->tick <= oldest_unchecked || recent_.size() > most_recent);
         recent_.pop_front())
    {
      settled_.assign(recent_.front()->range, recent_.front());
    }
    return added;
  }

  // Null if there was none. One with a later tick means that the answer is no longer known.
  [[nodiscard]] pointer at(std::uint64_t address, std::uint64_t tick) const
  {
    const auto found = std::find_if(std::make_reverse_iterator(made_after(tick)),
                                    recent_.rend(),
                                    [&](const pointer& each) { return each->range.overlaps({address, address + 1}); });
    if (found != recent_.rend())
    {
      return *found;
    }
    const pointer* const older = settled_.find(address);
    return older != nullptr ? *older : nullptr;
  }

  // Calls `visit(part, allocation)` for each part of the range whose allocation is known.
  template <class Visit>
  void for_each(byte_range range, std::uint64_t tick, Visit visit) const
  {
    range_map<const allocation*> parts;
    const auto cover = [&](byte_range part, const pointer& memory) {
      if (!part.empty() && memory->tick <= tick)
      {
        parts.assign(part, memory.get());
      }
    };
    settled_.for_each(range, cover);
    std::for_each(
      recent_.begin(), made_after(tick), [&](const pointer& each) { cover(range.within(each->range), each); });
    parts.for_each(range, [&](byte_range part, const allocation* memory) { visit(part, *memory); });
  }

private:
  [[nodiscard]] std::deque<pointer>::const_iterator made_after(std::uint64_t tick) const
  {
    return std::partition_point(
      recent_.begin(), recent_.end(), [&](const pointer& each) { return each->tick <= tick; });
  }

  range_map<pointer> settled_;
  std::deque<pointer> recent_;
};

} // namespace races
