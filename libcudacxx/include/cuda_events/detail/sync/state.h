// Brings every kind of event to one form, its "state": an untraced object with the members that we ask of a user's
// kind.

#pragma once

#include <cuda_events/detail/driver/access.h>
#include <cuda_events/detail/driver/event_calls.h>
#include <cuda_events/detail/driver/trace_hook.h>
#include <cuda_events/flags.h>

#include <memory>
#include <utility>

CUDA_EVENTS_BEGIN_DETAIL

template <class Void, template <class> class Use, class T>
struct detect : std::false_type
{};

template <template <class> class Use, class T>
struct detect<std::void_t<Use<T>>, Use, T> : std::true_type
{};

// Whether the expression behind `Use<T>` compiles.
template <template <class> class Use, class T>
inline constexpr bool supports = detect<void, Use, bare<T>>::value;

// The base of every state of ours. Without it, members of a user's type with the same names might pass for our hooks.
struct own_state
{};

template <class T>
using if_own_state = std::enable_if_t<std::is_base_of_v<own_state, bare<T>>>;

class lease_state;

template <class T>
using use_state = if_own_state<decltype(access::state(std::declval<const T&>()))>;
template <class T>
using use_lease =
  std::enable_if_t<std::is_same_v<decltype(access::lease_of(std::declval<const T&>())), const lease_state&>>;
template <class T>
using use_handle = std::enable_if_t<std::is_same_v<decltype(std::declval<const T&>().get()), cudaEvent_t>>;
template <class T>
using use_host_calls = decltype(static_cast<bool>(std::declval<const T&>().is_done()), std::declval<const T&>().sync());
template <class T>
using use_record = decltype(std::declval<T&>().record(std::declval<::cuda::stream_ref>()));
template <class T>
using use_enqueue_wait = decltype(std::declval<const T&>().enqueue_wait(std::declval<::cuda::stream_ref>()));
template <class T>
using use_subject = if_own_state<T>;
template <class T>
using use_check_failure = std::void_t<if_own_state<T>, decltype(std::declval<const T&>().check_failure())>;
template <class T>
using use_signal_count = std::void_t<if_own_state<T>, decltype(std::declval<const T&>().signal_count())>;

// Whether the event is a cudaEvent_t, or hands one out.
template <class Event>
inline constexpr bool is_native = std::is_same_v<bare<Event>, cudaEvent_t> || supports<use_handle, Event>;

// A stream has the members of an event, but does not stand for a fixed piece of work.
template <class Event>
inline constexpr bool is_event =
  is_native<Event> || supports<use_state, Event>
  || (supports<use_host_calls, Event> && !std::is_base_of_v<::cuda::stream_ref, bare<Event>>);

// Whether a temporary of this type takes its event with it.
template <class Event>
inline constexpr bool is_owner = !std::is_trivially_copyable_v<bare<Event>>;

template <class Event>
cudaEvent_t handle_of(const Event& event)
{
  if constexpr (std::is_same_v<Event, cudaEvent_t>)
  {
    return event;
  }
  else
  {
    return event.get();
  }
}

// The state of whatever is backed by a cudaEvent_t. Its host calls leave every stream capture valid.
struct native_state : own_state
{
  cudaEvent_t handle;
  bool never_recorded;

  native_state(cudaEvent_t event, bool fresh) noexcept
      : handle(event)
      , never_recorded(fresh)
  {}

  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    const relaxed_capture_scope relaxed{"query an event"};
    return query_event(handle);
  }

  CUDA_EVENTS_ABI void sync() const
  {
    const relaxed_capture_scope relaxed{"wait for an event"};
    sync_event(handle);
  }

  CUDA_EVENTS_ABI void enqueue_wait(::cuda::stream_ref stream) const
  {
    wait_event(stream.get(), handle);
  }

  [[nodiscard]] trace_subject subject() const noexcept
  {
    return {handle, never_recorded, false};
  }
};

template <class State>
trace_subject subject_of(const State& state)
{
  if constexpr (supports<use_subject, State>)
  {
    return state.subject();
  }
  else
  {
    return {std::addressof(state), false, false};
  }
}

CUDA_EVENTS_BEGIN_FUNCTIONS

template <class Event>
decltype(auto) state_of(Event& event)
{
  static_assert(is_event<Event>, "not an event: it needs get() that returns a cudaEvent_t, or is_done() and sync()");
  if constexpr (supports<use_state, Event>)
  {
    return access::state(event);
  }
  else if constexpr (is_native<Event>)
  {
    return native_state{handle_of(event), false};
  }
  else
  {
    return (event);
  }
}

// How often a kind that can be reset has been signalled; 0 for any other.
template <class Event>
std::uint64_t signal_count_of([[maybe_unused]] const Event& event)
{
  if constexpr (supports<use_signal_count, decltype(state_of(event))>)
  {
    return state_of(event).signal_count();
  }
  else
  {
    return 0;
  }
}

// For polling: whether the event is done, or has been since signal_count_of() gave `signal_count`.
template <class Event>
bool has_been_done(const Event& event, std::uint64_t signal_count)
{
  return static_cast<bool>(state_of(event).is_done()) || signal_count_of(event) != signal_count;
}

// Throws if the event's work has failed, for a kind whose is_done() would only stay false.
template <class Event>
void check_failure([[maybe_unused]] const Event& event)
{
  if constexpr (supports<use_check_failure, decltype(state_of(event))>)
  {
    state_of(event).check_failure();
  }
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
