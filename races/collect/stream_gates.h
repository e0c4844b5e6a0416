// Order that passes between a stream and the host without a waiting call: words in memory, and host functions.

#pragma once

#include "stream_registry.h"

namespace races
{

// Tells the model of a stream's wait for a value, or write of one. Returns whether it is a write that the host can see.
bool issue_memory_operation(const stream_info& stream, const CUstreamBatchMemOpParams& given);

// The host may have opened a gate. This calls no driver function.
void notice_opened_gates();

// The host may have polled a word that a stream wrote, and opened a gate.
void notice_host_words();

void forget_polled_words_of(CUcontext context);

} // namespace races
