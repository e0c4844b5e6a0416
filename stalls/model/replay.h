// Replays a segment's steady stretches with some of their waits removed.

#pragma once

#include "plan.h"
#include "steady.h"

namespace stalls
{

// By place. One that lies beyond the end is kept.
using removed_places = std::vector<char>;

class replayer
{
public:
  replayer(const segment& part, const plan& graph, const std::vector<stretch>& steady);

  // How long the stretches take together. Each counts from when both the host and the GPU have reached its start.
  nanoseconds run(const removed_places& removed, double kernel_slowdown = 1);

  // In the latest run, how long the GPU had nothing to do until the step's work came.
  [[nodiscard]] nanoseconds starved_before(position step) const
  {
    return starved_[step];
  }

  // The beginning and the end of each stretch in the record.
  [[nodiscard]] const std::vector<std::pair<nanoseconds, nanoseconds>>& recorded_spans() const
  {
    return spans_;
  }

private:
  nanoseconds run_stretch(stretch calls, nanoseconds begin, const removed_places& removed, double kernel_slowdown);

  const segment& part_;
  const plan& graph_;
  const std::vector<stretch>& steady_;
  std::vector<std::pair<nanoseconds, nanoseconds>> spans_;
  std::vector<nanoseconds> node_ends_;
  std::vector<nanoseconds> step_ends_;
  std::vector<nanoseconds> starved_;
};

} // namespace stalls
