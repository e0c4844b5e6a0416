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

// The calls that queued work, or should have.
number launches_in(const segment& part, stretch calls);

class steady_finder
{
public:
  // Only an autotuner launches the kernel of this name.
  void add_tuning_kernel(number name)
  {
    tuning_kernels_.insert(name);
  }

  // Takes the segments in order.
  std::vector<stretch> find(const segment& part, const std::vector<wait>& waits);

  // Those so far that built, loaded or saved a model, or tuned a kernel.
  [[nodiscard]] number preparing_launches() const
  {
    return preparing_launches_;
  }

private:
  std::vector<stretch> split(const segment& part, const std::vector<wait>& waits);
  bool is_new(const segment& part, const joined_call& made, bool is_tuning);

  bool has_begun_ = false;
  int burst_left_ = 0; // The waits that follow a new one, until the next kernel, are one event with it.
  std::unordered_set<number> sites_;
  std::unordered_set<number> kernels_;
  std::unordered_set<number> tuning_kernels_;
  double most_operations_    = 0; // In any stretch so far.
  double most_kernel_time_   = 0;
  double time_of_largest_    = 0;
  number preparing_launches_ = 0;
};

} // namespace stalls
