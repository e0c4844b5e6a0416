//! @file
//! `cuda::event_ref`.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__event/event_ref.h>
#elif !defined(CUDA_EVENTS_EVENT_REF_H)
#  define CUDA_EVENTS_EVENT_REF_H

#  include <cuda/__stream/stream_ref.h>

#  include <cuda_events/detail/driver/event_calls.h>

CUDA_EVENTS_BEGIN_CORE

//! An event that someone else owns. Using a null one throws.
class event_ref
{
public:
  //! The handle's type.
  using value_type = ::cudaEvent_t;

  //! Views an event, which must outlive the view.
  constexpr event_ref(value_type handle) noexcept
      : handle_(handle)
  {}

  //! A literal `0` is no event.
  event_ref(int) = delete;
  //! `nullptr` is no event.
  event_ref(::std::nullptr_t) = delete;

  //! Records the event after all the work queued on `stream` so far, in place of any earlier record.
  //! @throws cuda::cuda_error if the stream belongs to another device or context.
  CUDA_EVENTS_ABI void record(stream_ref stream) const
  {
    ::cuda_events::detail::record_event(handle_, stream.get());
  }

  //! Blocks the host until the work before the latest record has finished.
  //! @throws cuda::cuda_error if that work failed.
  CUDA_EVENTS_ABI void sync() const
  {
    ::cuda_events::detail::sync_event(handle_);
  }

  //! Whether the work before the latest record has finished. An event never recorded has.
  //! @throws cuda::cuda_error if that work failed.
  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    return ::cuda_events::detail::query_event(handle_);
  }

  //! The handle.
  [[nodiscard]] constexpr value_type get() const noexcept
  {
    return handle_;
  }

  //! Whether the handle is not null.
  [[nodiscard]] explicit constexpr operator bool() const noexcept
  {
    return handle_ != nullptr;
  }

  //! Whether the handles are equal. Either side may be a `cudaEvent_t`.
  [[nodiscard]] friend constexpr bool operator==(event_ref left, event_ref right) noexcept
  {
    return left.handle_ == right.handle_;
  }

  //! Whether the handles differ. Either side may be a `cudaEvent_t`.
  [[nodiscard]] friend constexpr bool operator!=(event_ref left, event_ref right) noexcept
  {
    return left.handle_ != right.handle_;
  }

private:
  friend class event;

  value_type handle_;
};

inline void stream_ref::wait(event_ref awaited) const
{
  ::cuda_events::detail::wait_event(handle_, awaited.get());
}

CUDA_EVENTS_END_CORE

#endif
