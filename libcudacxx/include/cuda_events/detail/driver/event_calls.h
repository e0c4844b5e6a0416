// Driver calls on raw events. Both layers are built on these, and none is traced.

#pragma once

#include <cuda_events/detail/driver/nanoseconds.h>
#include <cuda_events/detail/driver/stream_calls.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr const char* creating_event  = "create an event";
inline constexpr const char* recording_event = "record an event";
inline constexpr const char* timing_events   = "take the time between two events";

inline void destroy_event(cudaEvent_t event) noexcept
{
  if (event != nullptr)
  {
    driver::event_destroy(event); // A failure, as at exit, leaves nothing to be done.
  }
}

// Does nothing if the context is destroyed: the event went with it, and its handle may mean something else by now.
inline void destroy_event(context_identity ctx, cudaEvent_t event) noexcept
{
  if (event != nullptr && !is_destroyed(ctx))
  {
    destroy_event(event);
  }
}

inline result ask_elapsed(cudaEvent_t start, cudaEvent_t end, nanoseconds& elapsed) noexcept
{
  float milliseconds   = 0;
  const result outcome = driver::event_elapsed(&milliseconds, start, end);
  elapsed              = nanoseconds{__builtin_llround(static_cast<double>(milliseconds) * 1e6)};
  return outcome;
}

CUDA_EVENTS_BEGIN_FUNCTIONS

[[noreturn]] CUDA_EVENTS_COLD inline void refuse_empty_event(const char* operation)
{
  refuse(cudaErrorInvalidResourceHandle, operation, "the event is empty: moved from, released or made with no_init");
}

inline cudaEvent_t checked(cudaEvent_t event, const char* operation)
{
  if (CUDA_EVENTS_UNLIKELY(event == nullptr))
  {
    refuse_empty_event(operation);
  }
  return event;
}

inline cudaEvent_t create_event(context owner, unsigned driver_flags)
{
  const context_scope scope{owner, creating_event};
  cudaEvent_t event = nullptr;
  check_status(driver::event_create(&event, driver_flags), creating_event);
  return event;
}

inline cudaEvent_t create_event_on(int device, unsigned driver_flags)
{
  return create_event(primary_context(device, creating_event), driver_flags);
}

inline cudaEvent_t create_event_for(cudaStream_t stream, unsigned driver_flags)
{
  return create_event(context_of(stream, creating_event), driver_flags);
}

inline void record_event(cudaEvent_t event, cudaStream_t stream)
{
  checked(event, recording_event);
  on_stream(stream, recording_event, [event](cudaStream_t handle) { return driver::event_record(event, handle); });
}

inline void wait_event(cudaStream_t stream, cudaEvent_t event, unsigned driver_flags = 0)
{
  constexpr const char* operation = "make a stream wait for an event";
  checked(event, operation);
  on_stream(stream, operation, [event, driver_flags](cudaStream_t handle) {
    return driver::stream_wait_event(handle, event, driver_flags);
  });
}

inline bool query_event(cudaEvent_t event)
{
  constexpr const char* operation = "query an event";
  return finished(driver::event_query(checked(event, operation)), operation);
}

inline void sync_event(cudaEvent_t event)
{
  constexpr const char* operation = "wait for an event";
  check_status(driver::event_sync(checked(event, operation)), operation);
}

// False while either event is pending. The caller holds a relaxed_capture_scope.
inline bool read_elapsed(cudaEvent_t start, cudaEvent_t end, nanoseconds& elapsed)
{
  return finished(ask_elapsed(checked(start, timing_events), checked(end, timing_events), elapsed), timing_events);
}

inline nanoseconds wait_elapsed(cudaEvent_t start, cudaEvent_t end)
{
  const relaxed_capture_scope relaxed{timing_events};
  nanoseconds elapsed{};
  // Asking first reports misuse without a wait. It loops only if another thread or a graph records again meanwhile.
  while (!read_elapsed(start, end, elapsed))
  {
    check_status(driver::event_sync(start), timing_events);
    check_status(driver::event_sync(end), timing_events);
  }
  return elapsed;
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
