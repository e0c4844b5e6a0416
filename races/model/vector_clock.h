// Happens-before as vector clocks. They count chains of ordered operations rather than streams, so that short-lived
// streams and the nodes of graphs do not lengthen them.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace races
{

// An operation's place. Ticks rise in the order of issue, over all chains.
struct position
{
  std::size_t chain  = 0;
  std::uint64_t tick = 0;
};

class vector_clock
{
public:
  [[nodiscard]] std::uint64_t operator[](std::size_t chain) const
  {
    return chain < ticks_.size() ? ticks_[chain] : 0;
  }

  [[nodiscard]] bool empty() const
  {
    return ticks_.empty();
  }

  [[nodiscard]] bool covers(position place) const
  {
    return (*this)[place.chain] >= place.tick;
  }

  [[nodiscard]] bool covers(const vector_clock& other) const
  {
    for (std::size_t chain = 0; chain < other.chains(); ++chain)
    {
      if (other[chain] > (*this)[chain])
      {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] std::size_t chains() const
  {
    return ticks_.size();
  }

  void advance(position place)
  {
    ticks_.resize(std::max(ticks_.size(), place.chain + 1));
    ticks_[place.chain] = place.tick;
  }

  // Returns whether this clock changed.
  bool join(const vector_clock& other)
  {
    bool changed   = other.unseen_before > unseen_before || other.earliest_start > earliest_start;
    earliest_start = std::max(earliest_start, other.earliest_start);
    unseen_before  = std::max(unseen_before, other.unseen_before);
    ticks_.resize(std::max(ticks_.size(), other.ticks_.size()));
    for (std::size_t chain = 0; chain < other.ticks_.size(); ++chain)
    {
      changed |= other.ticks_[chain] > ticks_[chain];
      ticks_[chain] = std::max(ticks_[chain], other.ticks_[chain]);
    }
    return changed;
  }

  // Any operation with a lower tick may be earlier, through an order that the model cannot see.
  std::uint64_t unseen_before = 0;

  // The operation cannot start until the host has come to this tick.
  std::uint64_t earliest_start = 0;

private:
  std::vector<std::uint64_t> ticks_;
};

} // namespace races
