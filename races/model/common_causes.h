// Which findings one added wait would order together.
//
// A race is mended by a wait directly before its second access, or directly after its first. This tells which other
// findings each of those two waits would order as well. The command then chooses among them.

#pragma once

#include "finding.h"

#include <deque>
#include <set>

namespace races
{

enum class wait_place
{
  before_second, // The second side's stream waits for all that the first side's has been given.
  after_first // It waits for the first access.
};

// Findings are numbered from 1.
struct shared_wait
{
  std::size_t finding; // The wait would order its first occurrence.
  std::size_t owner; // The wait is that of some occurrence of this one.
  wait_place place;
};

class common_causes
{
public:
  // Gives the work what `add` needs of its clock.
  void remember_clock(work& task, const vector_clock& clock);

  // Takes each occurrence of each finding.
  void add(std::size_t finding, const conflict& pair);

  // In the order in which they were found.
  [[nodiscard]] const std::vector<shared_wait>& waits() const
  {
    return waits_;
  }

private:
  struct occurrence
  {
    work_ptr first;
    work_ptr second; // For a freed block, the first work that could have been given it.
    std::uint64_t second_tick; // For a freed block, that of the free.
  };

  struct history
  {
    std::optional<occurrence> example; // Missing if no wait would mend it.
    std::deque<occurrence> latest{};
    std::set<std::pair<std::size_t, wait_place>> owners{};
  };

  static bool orders(const occurrence& owner, wait_place place, const occurrence& other);
  void compare(std::size_t owner, const occurrence& seen, std::size_t finding, std::size_t most_owners);

  std::vector<std::shared_ptr<const vector_clock>> clocks_; // The latest of each chain.
  std::vector<history> findings_;
  std::uint64_t latest_example_ = 0; // The tick of its second side.
  std::vector<shared_wait> waits_;
};

} // namespace races
