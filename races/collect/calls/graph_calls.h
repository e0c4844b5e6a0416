// The sanitizer's callbacks during a graph's launch.

#pragma once

#include "collector.h"

namespace races
{

void graph_node_begins(collector& tool, const Sanitizer_GraphNodeLaunchData& node);

// The event that the latest node records or waits for.
void graph_node_uses(CUevent event);

} // namespace races
