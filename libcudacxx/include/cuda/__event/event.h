//! @file
//! `cuda::event`.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__event/event.h>
#elif !defined(CUDA_EVENTS_EVENT_H)
#  define CUDA_EVENTS_EVENT_H

#  include <cuda/__event/event_ref.h>
#  include <cuda/__utility/no_init.h>

CUDA_EVENTS_BEGIN_CORE

//! Owns an event with timing off, the cheapest kind. One that is empty (moved from, released or `no_init`) may be
//! assigned or destroyed; using it throws.
class event : public event_ref
{
public:
  //! Creates an event in the stream's context, and records it there.
  CUDA_EVENTS_ABI explicit event(stream_ref stream, event_flags flags = event_flags::none)
      : event(stream, static_cast<unsigned>(flags) | cudaEventDisableTiming)
  {}

  //! Creates an event on that device, not yet recorded.
  //! @throws cuda::cuda_error if there is no such device.
  CUDA_EVENTS_ABI explicit event(device_ref device, event_flags flags = event_flags::none)
      : event(device, static_cast<unsigned>(flags) | cudaEventDisableTiming)
  {}

  //! An empty event.
  explicit constexpr event(no_init_t /*tag*/) noexcept
      : event_ref(value_type{})
  {}

  //! Takes the event of `other`, which is left empty.
  // For the device too, or nvcc 12.8 warns of every cuda::std::optional<cuda::event>.
  CUDA_EVENTS_HOST_DEVICE constexpr event(event&& other) noexcept
      : event_ref(static_cast<const event_ref&>(other))
  {
    other.handle_ = nullptr;
  }

  //! Destroys the event held, and takes that of `other`, which is left empty.
  CUDA_EVENTS_ABI event& operator=(event&& other) noexcept
  {
    const value_type taken = other.release();
    ::cuda_events::detail::destroy_event(handle_);
    handle_ = taken;
    return *this;
  }

  //! An event has one owner.
  event(const event&) = delete;
  //! An event has one owner.
  event& operator=(const event&) = delete;

  //! Destroys the event without waiting. Waits already queued keep their meaning.
  CUDA_EVENTS_ABI ~event()
  {
    ::cuda_events::detail::destroy_event(handle_);
  }

  //! Takes ownership of an event made elsewhere.
  [[nodiscard]] CUDA_EVENTS_ABI static event from_native_handle(value_type handle) noexcept
  {
    return event{handle};
  }

  //! A literal `0` is no event.
  static event from_native_handle(int) = delete;
  //! `nullptr` is no event.
  static event from_native_handle(::std::nullptr_t) = delete;

  //! Hands the event to the caller, who must destroy it, and is left empty.
  [[nodiscard]] constexpr value_type release() noexcept
  {
    const value_type released = handle_;
    handle_                   = nullptr;
    return released;
  }

private:
  friend class timed_event;

  explicit constexpr event(value_type handle) noexcept
      : event_ref(handle)
  {}

  // Delegating makes the object whole before the record, so that a failed record destroys the event.
  CUDA_EVENTS_ABI explicit event(stream_ref stream, unsigned driver_flags)
      : event(::cuda_events::detail::create_event_for(stream.get(), driver_flags))
  {
    record(stream);
  }

  CUDA_EVENTS_ABI explicit event(device_ref device, unsigned driver_flags)
      : event(::cuda_events::detail::create_event_on(device.get(), driver_flags))
  {}
};

inline event stream_ref::record_event(event_flags flags) const
{
  return event{*this, flags};
}

inline void stream_ref::wait(stream_ref other) const
{
  if (*this != other || !::cuda_events::detail::is_created(handle_))
  {
    wait(event{other});
  }
}

CUDA_EVENTS_END_CORE

#endif
