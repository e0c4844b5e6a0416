// Events, and the calls through which the host learns that work has completed.

#pragma once

#include "collector.h"

namespace races
{

// For a call that waits. The event is taken before it, since other threads may issue more work meanwhile.
after_call wait_for(collector& tool, model_event event);

void record_event(collector& tool, id stream, CUevent event, id site);
void wait_event(collector& tool, id stream, CUevent event, id site);

// The host, or another process, may come to know of the stream's work in a way that we do not see.
void signal_unseen(collector& tool, id stream);

void context_destroyed(collector& tool, CUcontext context);

} // namespace races
