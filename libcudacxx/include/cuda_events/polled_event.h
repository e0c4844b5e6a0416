//! @file
//! An event that is nearly free to query.

#pragma once

#include <cuda_events/detail/sync/polled_state.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! An event whose stream writes a counter in pinned memory, so that `is_done()` is a load and takes no driver lock. A
//! record costs several plain ones. The latest record decides, on whatever streams and in whatever order records
//! finish.
//!
//! Any number of threads may query and wait at once, but not while one records. It may be destroyed while pending. A
//! capturing stream can neither record it nor wait for it: that throws, and leaves the capture valid.
class polled_event
{
public:
  //! Creates an event on that device, not yet recorded.
  CUDA_EVENTS_ABI explicit polled_event(::cuda::device_ref device)
      : state_(detail::primary_context(device.get(), detail::creating_event))
  {}

  //! Creates an event in the stream's context, and records it there.
  CUDA_EVENTS_ABI explicit polled_event(::cuda::stream_ref stream)
      : state_(detail::event_context_of(stream.get(), detail::creating_event).handle)
  {
    record(stream);
  }

  //! An empty event, as if moved from. Using it throws.
  explicit polled_event(::cuda::no_init_t /*tag*/) noexcept {}

  //! Records the event after all the work queued on `stream` so far. Traces show `label`, which is copied.
  CUDA_EVENTS_ABI void record(::cuda::stream_ref stream, std::string_view label = {})
  {
    detail::traced_record(stream, *this, label);
  }

  //! Whether the work before the latest record has finished. If that work failed it stays false: `sync()` and the
  //! deadline waits report the error.
  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    return state_.is_done();
  }

  //! Blocks the host until the work before the latest record has finished.
  CUDA_EVENTS_ABI void sync() const
  {
    detail::traced_sync(*this);
  }

private:
  friend struct detail::access;

  [[nodiscard]] detail::polled_state& state() noexcept
  {
    return state_;
  }

  [[nodiscard]] const detail::polled_state& state() const noexcept
  {
    return state_;
  }

  detail::polled_state state_;
};

CUDA_EVENTS_END_NAMESPACE
