// Finds the part of a run that repeats.
//
// Whatever happens for the first time ends a stretch of calls: a new kernel, a new site of a wait, or the loading of
// code. So does a long pause that does not recur. The stretches with much work are steady.

#pragma once

#include "waits.h"

#include <unordered_set>

namespace stalls
{

// Calls of a segment.
struct stretch
{
  position first;
  position end;
};

class steady_finder
{
public:
  // Takes the segments in order.
  std::vector<stretch> find(const segment& part, const std::vector<wait>& waits);

private:
  bool is_new(const segment& part, const joined_call& made);

  std::unordered_set<number> sites_;
  std::unordered_set<number> kernels_;
  double most_operations_ = 0; // In any stretch so far.
  nanoseconds most_time_  = 0;
};

} // namespace stalls
