// Launches of kernels in streams.

#pragma once

#include "collector.h"

namespace races
{

// The sanitizer's callback for a launch that is not a graph's node.
void launch_begins(collector& tool, const Sanitizer_LaunchData& launch);

} // namespace races
