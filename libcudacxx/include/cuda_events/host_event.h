//! @file
//! An event that a host thread signals.

#pragma once

#include <cuda_events/detail/sync/host_state.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! An event that is pending until a host thread signals it. Threads wait with `sync`, streams with `wait`; until a
//! stream does, it needs no GPU and no driver. It is thread-safe. Destroying it signals it, so that no stream,
//! and no thread already asleep in `sync`, is left stuck. Any other call, a deadline wait too, needs it alive.
//!
//! CUDA's scheduler cannot see a stream's wait on it: whoever is to signal must not first wait for the GPU. A capturing
//! stream cannot wait for it: that throws, and leaves the capture valid.
class host_event
{
public:
  //! A pending event.
  host_event()
      : state_(std::make_unique<detail::host_state>())
  {}

  //! Lets every waiting thread and stream go on, and later ones pass. It makes no CUDA call, so a host function may
  //! call it.
  CUDA_EVENTS_ABI void signal()
  {
    state().signal();
  }

  //! Makes the event pending again. Whatever was waiting at the last signal still goes on.
  CUDA_EVENTS_ABI void reset()
  {
    state().reset();
  }

  //! Whether it has been signalled since it was made or reset.
  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    return state().is_done();
  }

  //! Puts the thread to sleep until the event is signalled.
  CUDA_EVENTS_ABI void sync() const
  {
    detail::traced_sync(*this);
  }

private:
  friend struct detail::access;

  [[nodiscard]] CUDA_EVENTS_ABI detail::host_state& state() const
  {
    if (CUDA_EVENTS_UNLIKELY(state_ == nullptr))
    {
      detail::refuse_empty_event("use a host_event");
    }
    return *state_;
  }

  std::unique_ptr<detail::host_state> state_;
};

CUDA_EVENTS_END_NAMESPACE
