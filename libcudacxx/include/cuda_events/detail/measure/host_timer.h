// Host time since a moment.

#pragma once

#include <cuda_events/any_duration.h>

CUDA_EVENTS_BEGIN_DETAIL

class host_timer
{
public:
  // nvcc 12.0 allows no const object of a class without one.
  host_timer() noexcept
      : begin_(std::chrono::steady_clock::now())
  {}

  [[nodiscard]] time_span elapsed() const noexcept
  {
    return std::chrono::steady_clock::now() - begin_;
  }

private:
  std::chrono::steady_clock::time_point begin_;
};

inline unsigned random_seed() noexcept
{
  return static_cast<unsigned>(std::chrono::steady_clock::now().time_since_epoch().count());
}

inline time_span span_of(any_duration duration) noexcept
{
  return time_span{duration.nanoseconds()};
}

CUDA_EVENTS_END_DETAIL
