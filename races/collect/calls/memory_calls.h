// The program's allocations.

#pragma once

#include "collector.h"

namespace races
{

// Also tells the model, and the parts that follow libraries.
void add_allocation(collector& tool, id stream, const live_allocation& made, id site);

void memory_allocated(collector& tool, const Sanitizer_ResourceMemoryData& memory, bool is_host);
void memory_freed(collector& tool, const Sanitizer_ResourceMemoryData& memory);

} // namespace races
