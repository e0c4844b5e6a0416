// The one friend of the public classes, through which the library reaches their private parts.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <utility>

CUDA_EVENTS_BEGIN_DETAIL

struct access
{
  // The public members of our events are traced, and so cannot serve as their untraced state.
  template <class Event>
  CUDA_EVENTS_ABI static auto state(Event& event) -> decltype(event.state())
  {
    return event.state();
  }

  template <class Lease>
  static auto lease_of(const Lease& lease) noexcept -> decltype((lease.lease_))
  {
    return lease.lease_;
  }

  // For a language binding, whose `poll` may throw to end a long wait.
  template <class Stopwatch, class Poll>
  CUDA_EVENTS_ABI static void sync_polling(Stopwatch& watch, Poll poll)
  {
    watch.sync_polling(poll);
  }

  template <class Made, class... Args>
  static Made make(Args&&... args)
  {
    return Made{std::forward<Args>(args)...};
  }
};

CUDA_EVENTS_END_DETAIL
