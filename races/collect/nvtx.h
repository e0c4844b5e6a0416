// The names that a program gives its streams and ranges through NVTX.

#pragma once

#include "../model/operation.h"

namespace races
{

// The name of the thread's innermost range, or 0.
id current_range();

} // namespace races
