// Streams, and the two ways in which they take work: to run it, or to capture it.

#pragma once

#include "objects.h"

namespace scripted
{

// Resolves the default streams.
CUstream_st& stream_of(CUstream handle);

// The same for a call that a capture forbids, and that invalidates one.
CUstream_st& running(CUstream handle);

// Queues an action after the stream's work, after what the legacy stream's rules add, and after `also`.
work_ptr append(CUstream_st& stream, action task = {}, std::vector<work_ptr> also = {});

// Adds the operation to the stream's capture, and returns true, if there is one.
bool capture(CUstream_st& stream, const operation& content);

// Makes the stream follow a place in a capture, which it joins if need be.
void join_capture(CUstream_st& stream, const capture_point& place);

// For a call that a global capture forbids on every thread that is not in the relaxed mode.
void refuse_during_global_capture();

void announce_event(Sanitizer_CallbackId what, CUevent event, CUstream_st& stream);

// A wait for a word in memory, or a write of one.
action value_action(const CUstreamBatchMemOpParams& given);

} // namespace scripted
