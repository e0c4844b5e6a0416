// An event that the polling thread watches: how it is held, and its outcome.

#pragma once

#include <cuda_events/detail/driver/catching.h>
#include <cuda_events/detail/sync/deadline.h>

#include <exception>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

// Stands for an event that lies elsewhere.
template <class Pointer>
struct indirect
{
  Pointer event;
};

// What to keep of an argument: an rvalue itself; of an lvalue, the most that neither copies nor takes the event.
template <class Event>
auto hold(Event&& event)
{
  static_assert(is_event<Event>, "not an event: it needs get() that returns a cudaEvent_t, or is_done() and sync()");
  constexpr bool shared_by_copies = supports<use_state, Event> && std::is_copy_constructible_v<bare<Event>>;
  if constexpr (!std::is_lvalue_reference_v<Event> || shared_by_copies)
  {
    return bare<Event>(std::forward<Event>(event));
  }
  else if constexpr (is_native<Event>)
  {
    return handle_of(event);
  }
  else
  {
    return indirect<const bare<Event>*>{std::addressof(event)};
  }
}

template <class Event>
using held = decltype(hold(std::declval<Event>()));

template <class Event>
const Event& event_in(const Event& owned) noexcept
{
  return owned; // NOLINT(bugprone-return-const-ref-from-parameter): it is always a member.
}

template <class Pointer>
const auto& event_in(const indirect<Pointer>& place) noexcept
{
  return *place.event;
}

// Traces show it as an asynchronous host wait, from begin() to end().
template <class Held>
class watched_event
{
public:
  explicit watched_event(Held&& event)
      : event_(std::move(event))
  {}

  void begin()
  {
    signal_count_ = signal_count_of(event_in(event_));
    if (trace_sink* const sink = active_sink(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      note_               = begin_wait(*sink, event_in(event_));
      note_->asynchronous = true;
    }
  }

  // Whether the event has finished or failed.
  bool poll(std::chrono::steady_clock::time_point now) noexcept
  {
    error_ = error_of([&] {
      done_ = has_been_done(event_in(event_), signal_count_);
      if (!done_ && now - checked_ > spin_time) // Seldom, or a polled_event would take the driver's lock after all.
      {
        checked_ = now;
        check_failure(event_in(event_));
      }
    });
    return done_ || error_ != nullptr;
  }

  // The failure, if there was one. It does not touch the event.
  std::exception_ptr end() noexcept
  {
    if (trace_sink* const sink = active_sink(); CUDA_EVENTS_UNLIKELY(sink != nullptr && note_))
    {
      note_->completed = done_;
      sink->waited(*note_);
    }
    return std::move(error_);
  }

private:
  Held event_;
  std::optional<wait_note> note_;
  std::chrono::steady_clock::time_point checked_;
  std::exception_ptr error_;
  std::uint64_t signal_count_ = 0;
  bool done_                  = false;
};

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
