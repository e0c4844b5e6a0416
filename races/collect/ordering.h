// Events, and the calls through which the host learns that work has completed.

#pragma once

#include "stream_registry.h"

namespace races
{

// The host knows that the model's event has completed.
void host_knows(id event);

// For a call that waits. The event is taken before it, since other threads may issue more work meanwhile.
after_call wait_for(std::shared_ptr<model_event> event);

void record_event(id stream, CUevent event, id site);
void wait_event(id stream, CUevent event, id site);

// The host, or another process, may come to know of the stream's work in a way that we do not see.
void signal_unseen(id stream);

void context_destroyed(CUcontext context);

} // namespace races
