// Order that passes between a stream and the host without a waiting call: words in memory, and host functions.

#pragma once

#include "collector.h"

namespace races
{

// Tells the model of a stream's wait for a value, or write of one. Returns whether it is a write that the host can see.
bool issue_memory_operation(collector& tool, const stream_info& stream, const CUstreamBatchMemOpParams& given);

} // namespace races
