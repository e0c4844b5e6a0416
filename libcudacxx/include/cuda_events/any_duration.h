//! @file
//! The type of the options that are lengths of time.

#pragma once

#include <cuda_events/detail/driver/time_span.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! A length of time, set from any `std::chrono` or `cuda::std::chrono` duration.
class any_duration
{
public:
  //! The same length of time. No value overflows.
  template <class Duration, class = typename Duration::period>
  any_duration(const Duration& duration) noexcept
      : nanoseconds_(static_cast<double>(detail::to_span(duration).count()))
  {}

  //! The length in nanoseconds.
  [[nodiscard]] double nanoseconds() const noexcept
  {
    return nanoseconds_;
  }

private:
  double nanoseconds_;
};

CUDA_EVENTS_END_NAMESPACE
