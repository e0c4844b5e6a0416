// Makes a segment's plan. Replayed with all its waits, the plan repeats the record, less the cost of tracing.

#pragma once

#include "streams.h"

namespace stalls
{

// `link_speed` is that of a copy of pinned memory, in bytes per nanosecond. What the times do not bear out is
// removed from `waits`.
plan make_plan(const segment& part, std::vector<wait>& waits, stream_kinds& kinds, double link_speed);

} // namespace stalls
