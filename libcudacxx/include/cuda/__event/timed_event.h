//! @file
//! `cuda::timed_event`.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__event/timed_event.h>
#elif !defined(CUDA_EVENTS_TIMED_EVENT_H)
#  define CUDA_EVENTS_TIMED_EVENT_H

#  include <cuda/__event/event.h>
#  include <cuda/std/chrono>

CUDA_EVENTS_BEGIN_CORE

//! Owns an event that also takes the GPU's time when it completes.
class timed_event : public event
{
public:
  //! Creates an event in the stream's context, and records it there.
  //! @throws cuda::cuda_error if `flags` has `interprocess`.
  CUDA_EVENTS_ABI explicit timed_event(stream_ref stream, event_flags flags = event_flags::none)
      : event(stream, static_cast<unsigned>(flags))
  {}

  //! Creates an event on that device, not yet recorded.
  //! @throws cuda::cuda_error if there is no such device, or `flags` has `interprocess`.
  CUDA_EVENTS_ABI explicit timed_event(device_ref device, event_flags flags = event_flags::none)
      : event(device, static_cast<unsigned>(flags))
  {}

  //! An empty event.
  CUDA_EVENTS_ABI explicit constexpr timed_event(no_init_t tag) noexcept
      : event(tag)
  {}

  //! Takes the event of `other`, which is left empty.
  CUDA_EVENTS_ABI timed_event(timed_event&& other) noexcept = default;
  //! Destroys the event held, and takes that of `other`, which is left empty.
  CUDA_EVENTS_ABI timed_event& operator=(timed_event&& other) noexcept = default;

  //! An event has one owner.
  timed_event(const timed_event&) = delete;
  //! An event has one owner.
  timed_event& operator=(const timed_event&) = delete;

  //! Destroys the event without waiting.
  CUDA_EVENTS_ABI ~timed_event() = default;

  //! Takes ownership of an event made elsewhere, with timing on.
  [[nodiscard]] CUDA_EVENTS_ABI static timed_event from_native_handle(value_type handle) noexcept
  {
    return timed_event{handle};
  }

  //! A literal `0` is no event.
  static timed_event from_native_handle(int) = delete;
  //! `nullptr` is no event.
  static timed_event from_native_handle(::std::nullptr_t) = delete;

  //! The GPU time from `start` to `end`, negative if `end` came first. Waits for both.
  //! @throws cuda::cuda_error if either was never recorded, or they belong to different contexts.
  [[nodiscard]] friend CUDA_EVENTS_ABI ::cuda::std::chrono::nanoseconds operator-(const timed_event& end,
                                                                                  const timed_event& start)
  {
    return ::cuda_events::detail::wait_elapsed(start.get(), end.get());
  }

private:
  CUDA_EVENTS_ABI explicit constexpr timed_event(value_type handle) noexcept
      : event(handle)
  {}
};

inline timed_event stream_ref::record_timed_event(event_flags flags) const
{
  return timed_event{*this, flags};
}

CUDA_EVENTS_END_CORE

#endif
