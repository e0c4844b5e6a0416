// Predicts how much of a table the launches in flight will fill, so that the host can be kept from running so far ahead
// of the reading thread that the table overflows.

#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace races
{

// Launches that are likely to fill alike: a function or an executable graph, and the logarithm of its grid's size.
using launch_kind = std::pair<const void*, int>;

class table_budget
{
public:
  explicit table_budget(std::uint64_t leaves)
      : leaves_(leaves)
  {}

  [[nodiscard]] std::uint64_t predict(const launch_kind& kind, std::size_t kernels) const
  {
    const auto found = most_leaves_.find(kind);
    return found != most_leaves_.end() ? found->second : std::min(kernels * (leaves_ / 32), leaves_ / 4);
  }

  // Half is left for launches that fill more than their kind did before, and a fuller table is slow.
  [[nodiscard]] bool has_room_for(std::uint64_t predicted) const
  {
    return in_flight_ == 0 || in_flight_ + predicted <= leaves_ / 2;
  }

  void take(std::uint64_t predicted)
  {
    in_flight_ += predicted;
  }

  void give_back(std::uint64_t predicted)
  {
    in_flight_ -= predicted;
  }

  void learn(const launch_kind& kind, std::uint64_t filled)
  {
    if (constexpr std::size_t most_kinds = 1U << 16U; most_leaves_.size() >= most_kinds)
    {
      most_leaves_.clear();
    }
    std::uint64_t& most = most_leaves_[kind];
    most                = std::max(most, filled);
  }

private:
  std::uint64_t leaves_;
  std::uint64_t in_flight_ = 0;
  std::map<launch_kind, std::uint64_t> most_leaves_;
};

} // namespace races
