// A GPU that is never idle may reach its power limit and lower its clock, which takes back a part of a gain.

#pragma once

#include "replay.h"

namespace stalls
{

struct power_reading
{
  nanoseconds time;
  double load; // The draw as a share of the limit.
};

// The usual load within the spans, or 0 if there are too few readings.
double load_within(const std::vector<power_reading>& readings,
                   const std::vector<std::pair<nanoseconds, nanoseconds>>& spans);

// By what factor kernels slow down if work that drew this load is done `speedup` times as fast.
double slowdown_at(double load, double speedup);

} // namespace stalls
