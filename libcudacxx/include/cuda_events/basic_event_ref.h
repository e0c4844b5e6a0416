//! @file
//! A view that requires flags of its event.

#pragma once

#include <cuda_events/detail/sync/traced.h>

CUDA_EVENTS_BEGIN_DETAIL

// Whether a view with `Flags` needs no check: the source's type has them all, or the view claims nothing in its type.
template <class Event, flags Flags>
inline constexpr bool source_has_flags_of_view =
  type_flags<Event>::known && (Flags == flags::dynamic || (!is_dynamic<Event> && has_flags_v<Event, Flags>));

template <class Event, flags Flags>
inline constexpr bool view_needs_check = is_dynamic<Event> && Flags != flags::dynamic;

template <class Event>
constexpr flags flags_of([[maybe_unused]] const Event& event) noexcept
{
  if constexpr (is_dynamic<Event>)
  {
    return event.flags();
  }
  else
  {
    return type_flags<Event>::value;
  }
}

CUDA_EVENTS_END_DETAIL

CUDA_EVENTS_BEGIN_NAMESPACE

//! An event that someone else owns and that has at least `Flags`. Take one as a parameter to require a flag, or to
//! overload on it.
template <flags Flags = flags::none>
class basic_event_ref : private detail::stored_flags<Flags>
{
public:
  //! The flags in the type.
  static constexpr ::cuda_events::flags static_flags = Flags;

  //! Views any event whose type has at least `Flags`, those of the core too.
  template <class Event, std::enable_if_t<detail::source_has_flags_of_view<Event, Flags>, int> = 0>
  basic_event_ref(const Event& event) noexcept
      : detail::stored_flags<Flags>(detail::flags_of(event))
      , handle_(event.get())
  {}

  //! Views a dynamic event.
  //! @throws cuda::cuda_error if it lacks one of `Flags`.
  template <class Event, std::enable_if_t<detail::view_needs_check<Event, Flags>, long> = 0>
  CUDA_EVENTS_ABI explicit basic_event_ref(const Event& event)
      : basic_event_ref(event.get())
  {
    detail::require_flags(event, Flags, "view a dynamic event");
  }

  //! A view of a temporary owner would dangle.
  template <
    class Event,
    std::enable_if_t<detail::is_owner<Event>
                       && (detail::source_has_flags_of_view<Event, Flags> || detail::view_needs_check<Event, Flags>),
                     char> = 0>
  basic_event_ref(const Event&& temporary_owner) = delete;

  //! Views a raw handle, on the caller's word that it has `Flags`: the driver cannot be asked.
  constexpr explicit basic_event_ref(::cudaEvent_t handle) noexcept
      : detail::stored_flags<Flags>(::cuda_events::flags::none)
      , handle_(handle)
  {}

  //! For a dynamic view: views a raw handle, on the caller's word that it has the `claimed` flags.
  CUDA_EVENTS_ABI explicit basic_event_ref(::cudaEvent_t handle, ::cuda_events::flags claimed)
      : detail::stored_flags<Flags>(detail::valid_flags(claimed, "view an event"))
      , handle_(handle)
  {
    static_assert(Flags == ::cuda_events::flags::dynamic, "only a flags::dynamic view takes flags at run time");
  }

  //! A literal `0` is no event.
  explicit basic_event_ref(int) = delete;
  //! `nullptr` is no event.
  explicit basic_event_ref(std::nullptr_t) = delete;

  //! Records the event after all the work queued on `stream` so far. Traces show `label`, which is copied.
  CUDA_EVENTS_ABI void record(::cuda::stream_ref stream, std::string_view label = {}) const
  {
    detail::traced_record(stream, handle_, label);
  }

  //! Blocks the host until the work before the latest record has finished.
  CUDA_EVENTS_ABI void sync() const
  {
    detail::traced_sync(handle_);
  }

  //! Whether the work before the latest record has finished.
  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    return detail::state_of(handle_).is_done();
  }

  //! The flags that the event is known to have; never `dynamic`.
  [[nodiscard]] constexpr ::cuda_events::flags flags() const noexcept
  {
    return this->stored();
  }

  //! The handle.
  [[nodiscard]] constexpr ::cudaEvent_t get() const noexcept
  {
    return handle_;
  }

  //! Whether the handle is not null.
  [[nodiscard]] constexpr explicit operator bool() const noexcept
  {
    return handle_ != nullptr;
  }

  //! The core's view of the event.
  constexpr operator ::cuda::event_ref() const noexcept
  {
    return handle_;
  }

private:
  ::cudaEvent_t handle_;
};

CUDA_EVENTS_END_NAMESPACE
