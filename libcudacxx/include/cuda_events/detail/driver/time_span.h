// The form in which the library holds durations that users give it.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <chrono>

CUDA_EVENTS_BEGIN_DETAIL

// Floating point, so that no duration or time point, however large, overflows on its way here.
using time_span = std::chrono::duration<long double, std::nano>;

// From a std::chrono or cuda::std::chrono duration. Were it constexpr, --expt-relaxed-constexpr would compile it for
// the device too, and warn of long double.
template <class Duration>
time_span to_span(const Duration& duration) noexcept
{
  using period = typename Duration::period;
  return time_span{static_cast<long double>(duration.count()) * (1e9L * period::num / period::den)};
}

CUDA_EVENTS_END_DETAIL
