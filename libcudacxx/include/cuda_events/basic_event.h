//! @file
//! An event whose flags are in its type, or chosen at run time.

#pragma once

#include <cuda_events/basic_event_ref.h>
#include <cuda_events/detail/sync/owned_handle.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! Owns an event with `Flags`, and is one handle wide unless they are `flags::dynamic`. One that is empty (moved from,
//! released or `no_init`) may be assigned or destroyed; using it throws.
template <flags Flags = flags::none>
class basic_event : private detail::stored_flags<Flags>
{
public:
  //! The flags in the type.
  static constexpr ::cuda_events::flags static_flags = Flags;

  //! Creates an event on that device, not yet recorded. A dynamic one has no flags.
  CUDA_EVENTS_ABI explicit basic_event(::cuda::device_ref device)
      : detail::stored_flags<Flags>(::cuda_events::flags::none)
      , handle_(create(device))
  {}

  //! Creates an event in the stream's context, and records it there. A dynamic one has no flags.
  CUDA_EVENTS_ABI explicit basic_event(::cuda::stream_ref stream)
      : detail::stored_flags<Flags>(::cuda_events::flags::none)
      , handle_(create(stream))
  {
    record(stream);
  }

  //! For a dynamic event: creates it on that device with the `chosen` flags, not yet recorded.
  //! @throws cuda::cuda_error for flags that would not compile in a type.
  CUDA_EVENTS_ABI explicit basic_event(::cuda::device_ref device, ::cuda_events::flags chosen)
      : detail::stored_flags<Flags>(at_run_time(chosen))
      , handle_(create(device))
  {}

  //! For a dynamic event: creates it in the stream's context with the `chosen` flags, and records it there.
  //! @throws cuda::cuda_error for flags that would not compile in a type.
  CUDA_EVENTS_ABI explicit basic_event(::cuda::stream_ref stream, ::cuda_events::flags chosen)
      : detail::stored_flags<Flags>(at_run_time(chosen))
      , handle_(create(stream))
  {
    record(stream);
  }

  //! An empty event.
  explicit basic_event(::cuda::no_init_t /*tag*/) noexcept
      : detail::stored_flags<Flags>(::cuda_events::flags::none)
  {}

  //! Takes ownership of an event made elsewhere, on the caller's word that it has `Flags`.
  [[nodiscard]] static basic_event from_native_handle(::cudaEvent_t handle) noexcept
  {
    return basic_event{::cuda_events::flags::none, handle};
  }

  //! For a dynamic event: takes ownership of one made elsewhere, on the caller's word that it has the `claimed` flags.
  //! If it throws, the caller still owns the handle.
  [[nodiscard]] CUDA_EVENTS_ABI static basic_event from_native_handle(::cudaEvent_t handle,
                                                                      ::cuda_events::flags claimed)
  {
    return basic_event{at_run_time(claimed), handle};
  }

  //! A literal `0` is no event.
  static basic_event from_native_handle(int) = delete;
  //! `nullptr` is no event.
  static basic_event from_native_handle(std::nullptr_t) = delete;

  //! Records the event after all the work queued on `stream` so far. Traces show `label`, which is copied.
  CUDA_EVENTS_ABI void record(::cuda::stream_ref stream, std::string_view label = {}) const
  {
    detail::traced_record(stream, *this, label);
  }

  //! Blocks the host until the work before the latest record has finished.
  CUDA_EVENTS_ABI void sync() const
  {
    detail::traced_sync(*this);
  }

  //! Whether the work before the latest record has finished.
  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    return state().is_done();
  }

  //! The event's flags; never `dynamic`.
  [[nodiscard]] constexpr ::cuda_events::flags flags() const noexcept
  {
    return this->stored();
  }

  //! The handle, which this object still owns.
  [[nodiscard]] ::cudaEvent_t get() const noexcept
  {
    return handle_.expose();
  }

  //! Hands the event to the caller, who must destroy it, and is left empty.
  [[nodiscard]] ::cudaEvent_t release() noexcept
  {
    return handle_.release();
  }

  //! Whether it holds an event.
  [[nodiscard]] explicit operator bool() const noexcept
  {
    return state().handle != nullptr;
  }

  //! The core's view of the event, so that `stream.wait(event)` takes it.
  operator ::cuda::event_ref() const& noexcept
  {
    return get();
  }

  //! A view of a temporary would dangle.
  operator ::cuda::event_ref() const&& = delete;

private:
  friend struct detail::access;

  basic_event(::cuda_events::flags claimed, ::cudaEvent_t handle) noexcept
      : detail::stored_flags<Flags>(claimed)
      , handle_(handle, false)
  {}

  CUDA_EVENTS_ABI static ::cuda_events::flags at_run_time(::cuda_events::flags chosen)
  {
    static_assert(Flags == ::cuda_events::flags::dynamic, "only a flags::dynamic event takes flags at run time");
    return detail::valid_flags(chosen, detail::creating_event);
  }

  [[nodiscard]] CUDA_EVENTS_ABI detail::owned_handle create(::cuda::device_ref device) const
  {
    return detail::create_owned(detail::primary_context(device.get(), detail::creating_event), flags());
  }

  [[nodiscard]] CUDA_EVENTS_ABI detail::owned_handle create(::cuda::stream_ref stream) const
  {
    return detail::create_owned(detail::context_of(stream.get(), detail::creating_event), flags());
  }

  [[nodiscard]] detail::native_state state() const noexcept
  {
    return handle_.peek();
  }

  detail::owned_handle handle_;
};

CUDA_EVENTS_END_NAMESPACE
