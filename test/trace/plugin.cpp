// A plugin that makes a traced call, and that can listen.
#include <cuda_events/host_event.h>
#include <cuda_events/scoped_listener.h>

//! Makes one traced call.
extern "C" [[gnu::visibility("default")]] int plugin_wait()
{
  cuda_events::host_event done;
  done.signal();
  done.sync();
  return 0;
}

//! Makes one traced call, and tells how many entries a listener of its own heard.
extern "C" [[gnu::visibility("default")]] int plugin_listen()
{
  int heard = 0;
  const cuda_events::scoped_listener listener{[&](const cuda_events::trace_entry&) { ++heard; }};
  plugin_wait();
  return heard;
}
