// Misuse of the event kinds and the waits does not compile.
//
// RUN: %{expect_errors} %s %{cxx} %{precompiled}

#include <cuda_events/basic_event.h>
#include <cuda_events/host_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

namespace events = cuda_events;

void a_view_does_not_outlive_a_temporary(events::event_pool& pool, cuda::stream_ref stream)
{
  // error: deleted
  cuda::event_ref of_lease = pool.record(stream);
  // error: deleted
  cuda::event_ref of_event = events::basic_event<>{stream};
  // error: deleted
  events::basic_event_ref<> typed = pool.record(stream);
}

void owners_are_not_copied(events::basic_event<>& event,
                           events::event_lease<>& lease,
                           events::polled_event& polled,
                           events::host_event& host)
{
  // error: deleted.*basic_event
  auto event_copy = event;
  // error: deleted.*event_lease
  auto lease_copy = lease;
  // error: deleted.*polled_event
  auto polled_copy = polled;
  // error: deleted.*host_event
  auto host_copy = host;
}

void only_a_native_event_is_external(cuda::stream_ref stream, events::polled_event& polled, events::host_event& host)
{
  // error: only an event backed by a cudaEvent_t can be external
  events::record(stream, events::external, polled);
  // error: only an event backed by a cudaEvent_t can be external
  events::wait(stream, events::external, host);
}

void sync_needs_an_event()
{
  // error: no matching function for call to 'sync
  events::sync();
}
