// Tracing makes the launch of a graph many times slower, by about half a microsecond for each node.

#pragma once

#include "segments.h"

namespace stalls
{

// Gives each launch of a graph the length that it has untraced. The rest counts as the collector's own time.
void shorten_graph_launches(segment& part);

} // namespace stalls
