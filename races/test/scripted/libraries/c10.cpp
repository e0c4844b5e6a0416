#include "libraries.h"

namespace c10
{

void reportMemoryUsageToProfiler(void*, std::int64_t, std::size_t, std::size_t, Device) {}

} // namespace c10
