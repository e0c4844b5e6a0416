// The sanitizer's callbacks during a graph's launch.

#pragma once

#include "api.h"

namespace races
{

void graph_node_begins(const Sanitizer_GraphNodeLaunchData& node);

// The event that the latest node records or waits for.
void graph_node_uses(CUevent event);

} // namespace races
