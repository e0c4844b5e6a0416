// The names of the enumerators of a result, as printed and stored.

#pragma once

#include <cuda_events/measurement.h>

CUDA_EVENTS_BEGIN_DETAIL

inline const char* name_of(stop_reason reason) noexcept
{
  constexpr const char* names[] = {"converged", "max_samples", "max_time", "eliminated", "disqualified"};
  return names[static_cast<int>(reason)];
}

inline const char* name_of(measure_warning warning) noexcept
{
  constexpr const char* names[] = {"drift",
                                   "high_noise",
                                   "no_gate",
                                   "no_work",
                                   "uncalibrated",
                                   "throttled",
                                   "failed_launch",
                                   "unjoined_work",
                                   "host_bound",
                                   "uneven_calls"};
  return names[static_cast<int>(warning)];
}

inline const char* name_of(clock_state clocks) noexcept
{
  constexpr const char* names[] = {"boost", "sustained", "current"};
  return names[static_cast<int>(clocks)];
}

inline const char* name_of(verdict said) noexcept
{
  constexpr const char* names[] = {"indistinguishable", "faster", "slower"};
  return names[static_cast<int>(said)];
}

CUDA_EVENTS_END_DETAIL
