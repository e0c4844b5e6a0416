// CUPTI times each node of a graph, which makes the graph's launch many times slower.

#pragma once

#include "segments.h"

namespace stalls
{

// Gives each launch of a graph the length that it has untraced. The rest counts as the collector's own time.
void shorten_graph_launches(segment& part);

} // namespace stalls
