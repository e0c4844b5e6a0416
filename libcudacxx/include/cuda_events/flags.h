//! @file
//! What an event can do, as a value and as part of its type.

#pragma once

#include <cuda/stream>

#include <cuda_events/detail/driver/fail.h>

#include <type_traits>

CUDA_EVENTS_BEGIN_NAMESPACE

//! What an event can do. Combine with `|`; `timing` and `interprocess` exclude each other.
enum class flags : unsigned
{
  none          = 0, //!< It orders work, at the lowest cost.
  timing        = 1, //!< It takes the GPU's time when it completes.
  blocking_sync = 2, //!< The host sleeps while it waits, and wakes later.
  interprocess  = 4, //!< Another process may import it.
  dynamic       = 8, //!< In a type, and alone: the flags are chosen and checked at run time.
};

//! The flags of either.
[[nodiscard]] constexpr flags operator|(flags left, flags right) noexcept
{
  return static_cast<flags>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

//! The flags of both.
[[nodiscard]] constexpr flags operator&(flags left, flags right) noexcept
{
  return static_cast<flags>(static_cast<unsigned>(left) & static_cast<unsigned>(right));
}

CUDA_EVENTS_END_NAMESPACE

CUDA_EVENTS_BEGIN_DETAIL

template <class T>
using bare = std::remove_cv_t<std::remove_reference_t<T>>;

constexpr bool includes(flags have, flags want) noexcept
{
  return (have & want) == want;
}

constexpr unsigned driver_flags(flags chosen) noexcept
{
  return (includes(chosen, flags::timing) ? 0U : unsigned{cudaEventDisableTiming})
       | (includes(chosen, flags::blocking_sync) ? unsigned{cudaEventBlockingSync} : 0U)
       | (includes(chosen, flags::interprocess) ? unsigned{cudaEventInterprocess} : 0U);
}

// What the type of an event says of its flags, if anything.
template <class Event, class = void>
struct type_flags
{
  static constexpr bool known  = std::is_base_of_v<::cuda::event_ref, Event>;
  static constexpr flags value = std::is_base_of_v<::cuda::timed_event, Event> ? flags::timing : flags::none;
};

template <class Event>
struct type_flags<Event, std::void_t<decltype(Event::static_flags)>>
{
  static constexpr bool known  = true;
  static constexpr flags value = Event::static_flags;
};

template <class Event>
inline constexpr bool is_dynamic = type_flags<bare<Event>>::value == flags::dynamic;

// The flags of one object: an empty base, unless they are dynamic.
template <flags Flags>
class stored_flags
{
  static_assert(!includes(Flags, flags::dynamic), "flags::dynamic stands alone: pass the flags to the constructor");
  static_assert(!includes(Flags, flags::timing | flags::interprocess),
                "an event cannot have both flags::timing and flags::interprocess");

public:
  constexpr explicit stored_flags(flags /*chosen*/) noexcept {}

  [[nodiscard]] constexpr flags stored() const noexcept
  {
    return Flags;
  }
};

template <>
class stored_flags<flags::dynamic>
{
public:
  constexpr explicit stored_flags(flags chosen) noexcept
      : flags_(chosen)
  {}

  [[nodiscard]] constexpr flags stored() const noexcept
  {
    return flags_;
  }

private:
  flags flags_;
};

CUDA_EVENTS_BEGIN_FUNCTIONS

// The run-time twin of the checks in stored_flags.
inline flags valid_flags(flags chosen, const char* operation)
{
  if (!includes(flags::timing | flags::blocking_sync | flags::interprocess, chosen))
  {
    refuse(cudaErrorInvalidValue, operation, "only timing, blocking_sync and interprocess are flags at run time");
  }
  if (includes(chosen, flags::timing | flags::interprocess))
  {
    refuse(cudaErrorInvalidValue, operation, "an event cannot have both flags::timing and flags::interprocess");
  }
  return chosen;
}

// Checks a dynamic event. The caller has checked any other at compile time.
template <class Event>
void require_flags([[maybe_unused]] const Event& event,
                   [[maybe_unused]] flags want,
                   [[maybe_unused]] const char* operation)
{
  if constexpr (is_dynamic<Event>)
  {
    const auto lacks = [&](flags one) { return includes(want, one) && !includes(event.flags(), one); };
    if (!includes(event.flags(), want))
    {
      const char* other =
        lacks(flags::interprocess) ? "the event lacks flags::interprocess" : "the event lacks flags::blocking_sync";
      refuse(cudaErrorInvalidValue, operation, lacks(flags::timing) ? "the event lacks flags::timing" : other);
    }
  }
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL

CUDA_EVENTS_BEGIN_NAMESPACE

//! Whether the type `Event` guarantees all of `Flags`. `cuda::timed_event` has `timing`; a dynamic event, a raw handle
//! and the rest of the core guarantee nothing.
template <class Event, flags Flags>
inline constexpr bool has_flags_v = detail::includes(detail::type_flags<detail::bare<Event>>::value, Flags);

CUDA_EVENTS_END_NAMESPACE
