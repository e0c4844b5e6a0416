// The parts of a GPU that streams compete for: its multiprocessors, and its link to the host in each direction.

#pragma once

#include "segments.h"

#include <deque>

namespace stalls
{

// What a piece of work needed, and what others did to it.
struct engine_use
{
  position engine            = none; // That is also so if only one stream uses the engine.
  float share                = 0;
  nanoseconds duration_alone = 0;
  nanoseconds busy_until     = 0; // With the work that started before it.
};

struct engine_uses
{
  std::vector<engine_use> of_work;
  position engines = 0;
};

engine_uses find_engine_uses(const std::vector<work>& works);

// When an engine is in use during a replay. Work that was issued earlier keeps its place.
class engine_schedule
{
public:
  // Takes `amount` of the free time from `start` on, and returns when that ends. No later work starts before `now`.
  nanoseconds reserve(nanoseconds now, nanoseconds start, nanoseconds amount);

private:
  std::deque<std::pair<nanoseconds, nanoseconds>> busy_; // In order, and apart.
};

} // namespace stalls
