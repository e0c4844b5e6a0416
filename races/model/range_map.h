// A value for each of some disjoint byte ranges.

#pragma once

#include "access.h"

#include <map>

namespace races
{

template <class Value>
class range_map
{
public:
  [[nodiscard]] std::size_t size() const
  {
    return segments_.size();
  }

  void assign(byte_range range, Value value)
  {
    const auto first = split(range.begin);
    if (first != segments_.end() && first->first == range.begin && first->second.end == range.end)
    {
      first->second.value = std::move(value);
      return;
    }
    segments_.emplace_hint(erase(range), range.begin, segment{range.end, std::move(value)});
  }

  // Returns the position after the range.
  auto erase(byte_range range)
  {
    const auto last = split(range.end);
    return segments_.erase(split(range.begin), last);
  }

  // Calls `visit(part, value)` for each part of the range that has a value.
  template <class Visit>
  void for_each(byte_range range, Visit visit) const
  {
    auto at = segments_.upper_bound(range.begin);
    if (at != segments_.begin() && std::prev(at)->second.end > range.begin)
    {
      --at;
    }
    for (; at != segments_.end() && at->first < range.end; ++at)
    {
      visit(range.within({at->first, at->second.end}), at->second.value);
    }
  }

  [[nodiscard]] const Value* find(std::uint64_t address) const
  {
    const Value* found = nullptr;
    for_each({address, address + 1}, [&](byte_range, const Value& value) { found = &value; });
    return found;
  }

  // Null unless one value was assigned to just this range, and still holds for all of it.
  [[nodiscard]] Value* find_exactly(byte_range range)
  {
    const auto found = segments_.find(range.begin);
    return found != segments_.end() && found->second.end == range.end ? &found->second.value : nullptr;
  }

  template <class Predicate>
  void erase_if(Predicate predicate)
  {
    for (auto at = segments_.begin(); at != segments_.end();)
    {
      at = predicate(at->second.value) ? segments_.erase(at) : std::next(at);
    }
  }

private:
  struct segment
  {
    std::uint64_t end;
    Value value;
  };

  // Returns the first segment from `address` on, after cutting the one that straddles it.
  auto split(std::uint64_t address)
  {
    const auto next = segments_.lower_bound(address);
    if (next == segments_.begin() || std::prev(next)->second.end <= address)
    {
      return next;
    }
    segment& before = std::prev(next)->second;
    const auto rest = segments_.emplace_hint(next, address, before);
    before.end      = address;
    return rest;
  }

  std::map<std::uint64_t, segment> segments_;
};

} // namespace races
