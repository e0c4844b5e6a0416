// What measuring keeps for a context from one call to the next.

#pragma once

#include <cuda_events/detail/driver/per_context.h>
#include <cuda_events/detail/measure/helper_kernels.h>
#include <cuda_events/detail/measure/run_record.h>

#include <mutex>
#include <optional>

CUDA_EVENTS_BEGIN_DETAIL

// What two events behind a gate read, in nanoseconds.
struct event_reading
{
  double idle  = 0; // With nothing between them.
  double alone = 0; // With one empty kernel between them.
};

// A calibration, and the readings by which a later run can tell whether it still fits.
struct kept_calibration
{
  calibration found;
  event_reading reading;
  double tick = 0; // The step of the clock that stamps the events.
  double mhz  = 0;

  // Whether an empty kernel may read this on a quiet GPU at that SM clock. Part of the reading scales with the clock.
  [[nodiscard]] bool explains(double alone, double at_mhz) const noexcept
  {
    const double slower = mhz > 0 && at_mhz > 0 ? mhz / at_mhz : 1;
    const double leeway = std::max(reading.alone / 3, 2 * tick);
    return alone >= (reading.alone * std::min(slower, 1.0)) - leeway
        && alone <= (reading.alone * std::max(slower, 1.0)) + leeway;
  }
};

// No driver call is made under its lock.
class context_cache
{
public:
  struct contents
  {
    helper_kernels kernels;
    std::optional<kept_calibration> calibrated;
    double rested_mhz = 0;
    // Never destroyed: a body may leave a cuBLAS handle, say, bound to the stream that it was given.
    std::vector<cudaStream_t> idle_capture_streams;
  };

  static context_cache& of(unique_id context_id)
  {
    return per_context<context_cache>(context_id);
  }

  template <class Value>
  [[nodiscard]] Value get(Value contents::* field)
  {
    const std::lock_guard<std::mutex> guard{lock_};
    return contents_.*field;
  }

  template <class Change>
  void update(Change change)
  {
    const std::lock_guard<std::mutex> guard{lock_};
    change(contents_);
  }

private:
  std::mutex lock_;
  contents contents_;
};

CUDA_EVENTS_END_DETAIL
