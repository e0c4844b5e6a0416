// Records and waits on any kind of event, each with its trace point. Free functions and members both end here.

#pragma once

#include <cuda_events/detail/sync/state.h>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

// The handle, without giving up what the event knows of never having been recorded.
template <class Event>
cudaEvent_t peek_handle(const Event& event)
{
  return state_of(event).handle;
}

inline void trace_creation(const void* key) noexcept
{
  if (trace_sink* const sink = active_sink(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
  {
    sink->created(key);
  }
}

CUDA_EVENTS_COLD inline void
report_record(trace_sink& sink, const void* key, cudaStream_t stream, std::string_view label)
{
  sink.recorded(key, explicit_stream(stream, "trace a record"), label);
}

template <class Event>
void trace_record(const Event& event, ::cuda::stream_ref stream, std::string_view label)
{
  if (trace_sink* const sink = active_sink(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
  {
    report_record(*sink, subject_of(state_of(event)).key, stream.get(), label);
  }
}

// Binds a wait to its record before the wait is made, since another thread may record again meanwhile.
template <class Event>
wait_note begin_wait(trace_sink& sink, const Event& event)
{
  wait_note note;
  note.subject = subject_of(state_of(event));
  note.record_id =
    note.subject.never_recorded || note.subject.host_signalled ? 0 : sink.latest_record(note.subject.key);
  note.begin = std::chrono::steady_clock::now();
  return note;
}

template <class Event, class Enqueue>
void traced_stream_wait(::cuda::stream_ref stream, const Event& event, Enqueue enqueue)
{
  if (trace_sink* const sink = active_sink(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
  {
    wait_note note = begin_wait(*sink, event);
    enqueue();
    note.stream = explicit_stream(stream.get(), "trace a wait");
    sink->waited(note);
    return;
  }
  enqueue();
}

// `wait` returns whether the event finished.
template <class Event, class Wait>
bool traced_host_wait(const Event& event, Wait wait)
{
  if (trace_sink* const sink = active_sink(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
  {
    wait_note note = begin_wait(*sink, event);
    note.completed = wait();
    sink->waited(note);
    return note.completed;
  }
  return wait();
}

template <class Event>
void traced_record(::cuda::stream_ref stream, Event& event, std::string_view label)
{
  if constexpr (supports<use_lease, Event>)
  {
    access::lease_of(event).record(stream.get());
  }
  else if constexpr (is_native<Event>)
  {
    record_event(handle_of(event), stream.get());
  }
  else
  {
    static_assert(supports<use_record, decltype(state_of(event))>, "this kind of event cannot be recorded on a stream");
    state_of(event).record(stream);
  }
  trace_record(event, stream, label);
}

template <class Event>
void traced_wait(::cuda::stream_ref stream, const Event& event)
{
  static_assert(supports<use_enqueue_wait, decltype(state_of(event))>,
                "a stream cannot wait for this kind of event: it needs enqueue_wait(cuda::stream_ref)");
  traced_stream_wait(stream, event, [&] { state_of(event).enqueue_wait(stream); });
}

template <class Event>
void traced_sync(const Event& event)
{
  traced_host_wait(event, [&] {
    state_of(event).sync();
    return true;
  });
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
