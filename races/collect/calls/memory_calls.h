// The program's allocations.

#pragma once

#include "collector.h"

namespace races
{

void memory_allocated(collector& tool, const Sanitizer_ResourceMemoryData& memory, bool is_host);
void memory_freed(collector& tool, const Sanitizer_ResourceMemoryData& memory);

} // namespace races
