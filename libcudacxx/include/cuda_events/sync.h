//! @file
//! Records and waits over any kind of event. Streams *wait*; the host *syncs*.
//!
//! Each function throws `cuda::cuda_error` if the driver refuses it, or if the awaited work has failed. No host call
//! here invalidates a stream capture, on any thread, unless the event itself was recorded in that capture.

#pragma once

#include <cuda_events/detail/sync/deadline.h>

#include <initializer_list>

CUDA_EVENTS_BEGIN_NAMESPACE

//! Whether `T` is an event: a `cudaEvent_t`, a type whose `get() const` returns one, or a type with `is_done() const`
//! and `sync() const`. The last kind needs `record(cuda::stream_ref)` to be recorded, and
//! `enqueue_wait(cuda::stream_ref) const` for a stream to wait for it.
template <class T>
inline constexpr bool is_event_v = detail::is_event<T>;

//! The type of `external`.
struct external_t
{
  //! Explicit, so that `{}` never means `external`.
  explicit external_t() = default;
};

//! In a stream capture, makes a record or wait a node of the graph, which runs at each replay, rather than an edge.
//! Outside a capture it changes nothing.
inline constexpr external_t external{};

CUDA_EVENTS_END_NAMESPACE

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

// Whether an external record or wait is being captured. `Events` are as deduced from forwarding references.
template <class... Events>
bool becomes_node(::cuda::stream_ref stream, const char* operation)
{
  const bool capturing = is_capturing(stream.get(), operation);
  if (capturing && ((is_owner<Events> && !std::is_lvalue_reference_v<Events>) || ...))
  {
    refuse(cudaErrorInvalidValue, operation, "the event is a temporary, and the graph would outlive it");
  }
  return capturing;
}

template <class Start, class End>
void require_timing(const Start& start, const End& end)
{
  static_assert((has_flags_v<Start, flags::timing> || is_dynamic<Start>)
                  && (has_flags_v<End, flags::timing> || is_dynamic<End>),
                "elapsed time needs events with flags::timing; view a raw handle as basic_event_ref<flags::timing>");
  require_flags(start, flags::timing, timing_events);
  require_flags(end, flags::timing, timing_events);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL

CUDA_EVENTS_BEGIN_NAMESPACE
CUDA_EVENTS_BEGIN_FUNCTIONS

//! Records `event` after all the work queued on `stream` so far. Traces show `label`, which is copied.
template <class Event>
void record(::cuda::stream_ref stream, Event&& event, std::string_view label = {})
{
  detail::traced_record(stream, event, label);
}

//! Like the plain `record`; in a capture, the graph records `event` at each replay, so `event` must outlive the graph.
//! @throws cuda::cuda_error in a capture, which is left valid, if `event` is a temporary owner.
template <class Event>
void record(::cuda::stream_ref stream, external_t /*tag*/, Event&& event, std::string_view label = {})
{
  static_assert(detail::is_native<Event>, "only an event backed by a cudaEvent_t can be external");
  constexpr const char* operation = "record an external event";
  cudaEvent_t handle              = detail::checked(detail::handle_of(event), operation);
  const unsigned how =
    detail::becomes_node<Event>(stream, operation) ? cudaEventRecordExternal : cudaEventRecordDefault;
  detail::on_stream(
    stream.get(), operation, [&](cudaStream_t on) { return detail::driver::event_record_with_flags(handle, on, how); });
  detail::trace_record(event, stream, label);
}

//! Makes later work on `stream` wait for the latest record of each event. The host does not wait.
template <class... Events>
void wait([[maybe_unused]] ::cuda::stream_ref stream, Events&&... events)
{
  (detail::traced_wait(stream, events), ...);
}

//! Like the plain `wait`; in a capture, the graph waits at each replay for the record that is latest by then, so the
//! events must outlive the graph.
//! @throws cuda::cuda_error in a capture, which is left valid, if one is a temporary owner.
template <class... Events>
void wait(::cuda::stream_ref stream, external_t /*tag*/, Events&&... events)
{
  static_assert((detail::is_native<Events> && ...), "only an event backed by a cudaEvent_t can be external");
  if (detail::becomes_node<Events...>(stream, "make a stream wait for an external event"))
  {
    // handle_of() forgets that an event was never recorded: it may well be before the graph runs.
    [[maybe_unused]] const auto add_node = [&](cudaEvent_t handle) {
      detail::traced_stream_wait(
        stream, handle, [&] { detail::wait_event(stream.get(), handle, cudaEventWaitExternal); });
    };
    (add_node(detail::handle_of(events)), ...);
  }
  else
  {
    (detail::traced_wait(stream, events), ...);
  }
}

//! Whether the event has finished, without waiting. An event never recorded has.
template <class Event>
[[nodiscard]] bool is_done(const Event& event)
{
  return static_cast<bool>(detail::state_of(event).is_done());
}

//! Blocks the host until every event has finished.
template <class Event, class... Events>
void sync(const Event& event, const Events&... events)
{
  detail::traced_sync(event);
  (detail::traced_sync(events), ...);
}

//! Blocks the host until the event has finished, or for `timeout`, a `std::chrono` or `cuda::std::chrono` duration. It
//! spins briefly, then sleeps. A zero or negative timeout polls once; `duration::max()` waits indefinitely.
//! @return whether the event finished.
template <class Event, class Duration>
[[nodiscard]] bool sync_for(const Event& event, const Duration& timeout)
{
  return detail::sync_within(event, detail::limit_for(timeout));
}

//! Like `sync_for`, until a time point of any clock.
template <class Event, class TimePoint>
[[nodiscard]] bool sync_until(const Event& event, const TimePoint& deadline)
{
  return detail::sync_within(event, detail::limit_until(deadline));
}

//! Blocks the host until an event of the range, braced list or tuple has finished, or for `timeout`. A tuple,
//! as from `std::tie`, may mix any kinds.
//! @return the lowest index of a finished event; nothing if the time is up, and at once for an empty range.
template <class Duration, class Range = std::initializer_list<::cuda::event_ref>>
[[nodiscard]] std::optional<std::size_t> sync_any_for(const Range& events, const Duration& timeout)
{
  return detail::sync_any_within(events, detail::limit_for(timeout));
}

//! Blocks the host until an event of the range, braced list or tuple has finished.
//! @return the lowest index of a finished event.
//! @throws cuda::cuda_error if the range is empty, since that wait could never end.
template <class Range = std::initializer_list<::cuda::event_ref>>
std::size_t sync_any(const Range& events)
{
  const std::optional<std::size_t> first = detail::sync_any_within(events, detail::limit_for(detail::no_timeout));
  if (!first)
  {
    detail::refuse(cudaErrorInvalidValue, "wait for the first of many events", "the range is empty");
  }
  return *first;
}

//! Blocks the host until one of these events, of any kinds, has finished.
//! @return the lowest position of a finished event, from 0.
template <class First, class Second, class... Rest>
std::size_t sync_any(const First& first, const Second& second, const Rest&... rest)
{
  return sync_any(std::tie(first, second, rest...));
}

//! The GPU time from `start` to `end`, negative if `end` came first; nothing while either is pending. It never waits.
//! @throws cuda::cuda_error if either was never recorded, or they belong to different contexts.
template <class Start, class End>
[[nodiscard]] std::optional<::cuda::std::chrono::nanoseconds> try_elapsed(const Start& start, const End& end)
{
  detail::require_timing(start, end);
  const detail::relaxed_capture_scope relaxed{detail::timing_events};
  detail::nanoseconds time{};
  if (!detail::read_elapsed(detail::peek_handle(start), detail::peek_handle(end), time))
  {
    // Only a query is sure to report failed work, which a caller who polls would otherwise wait for without end.
    detail::query_event(detail::peek_handle(start));
    detail::query_event(detail::peek_handle(end));
    return std::nullopt;
  }
  return time;
}

//! Like `try_elapsed`, but waits for both events.
template <class Start, class End>
[[nodiscard]] ::cuda::std::chrono::nanoseconds elapsed(const Start& start, const End& end)
{
  detail::require_timing(start, end);
  if (CUDA_EVENTS_UNLIKELY(detail::active_sink() != nullptr))
  {
    // One after the other, so that each is charged its own time. Asking first reports misuse without a wait.
    static_cast<void>(::cuda_events::try_elapsed(start, end));
    detail::traced_sync(start);
    detail::traced_sync(end);
  }
  return detail::wait_elapsed(detail::peek_handle(start), detail::peek_handle(end));
}

//! Whether work on the two streams is ordered without any event: they are one stream, or one is the legacy stream and
//! the other a blocking or per-thread stream of its context.
//! @throws cuda::cuda_error if the answer needs the flags of a capturing stream, which is left unharmed.
[[nodiscard]] inline bool is_implicitly_synchronized(::cuda::stream_ref first, ::cuda::stream_ref second)
{
  constexpr const char* operation = "tell whether two streams synchronise implicitly";
  cudaStream_t legacy             = detail::explicit_stream(first.get(), operation);
  cudaStream_t other              = detail::explicit_stream(second.get(), operation);
  if (legacy == other)
  {
    return true;
  }
  if (other == cudaStreamLegacy)
  {
    std::swap(legacy, other);
  }
  if (legacy != cudaStreamLegacy)
  {
    return false;
  }
  if (other == cudaStreamPerThread)
  {
    return true;
  }
  if (!detail::owns_default_streams(detail::context_of(other, operation), operation))
  {
    return false;
  }
  detail::refuse_capture(other, operation);
  return (detail::ask_stream(detail::driver::stream_flags, other, operation) & cudaStreamNonBlocking) == 0;
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_NAMESPACE
