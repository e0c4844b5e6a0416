// Notices other work on the GPU while a run samples, by timing an empty kernel between the samples.

#pragma once

#include <cuda_events/detail/measure/host_timer.h>
#include <cuda_events/detail/measure/sampler.h>

CUDA_EVENTS_BEGIN_DETAIL

// Such work changes the overhead, and competes with the body for memory and SMs. A sample counts as disturbed if the
// reading before or after it is off.
class load_watch
{
public:
  load_watch(const measure_target& target, sampler& samples) noexcept
      : target_(target)
      , samples_(samples)
  {}

  // Without a calibration it does nothing.
  void restart(const std::optional<kept_calibration>& calibrated) noexcept
  {
    quiet_ = calibrated;
    count_ = {};
  }

  // It reads at most once a millisecond.
  CUDA_EVENTS_ABI void after_sample(double mhz)
  {
    ++count_.unchecked;
    mhz_ = mhz;
    if (since_reading_.elapsed() >= std::chrono::milliseconds{1})
    {
      read();
    }
  }

  // Whether too few samples were disturbed to move a median.
  [[nodiscard]] CUDA_EVENTS_ABI bool was_quiet()
  {
    if (count_.unchecked != 0)
    {
      read();
    }
    return 4 * count_.disturbed <= count_.checked;
  }

private:
  struct tally
  {
    std::size_t unchecked = 0;
    std::size_t checked   = 0;
    std::size_t disturbed = 0;
    bool was_off          = false; // The latest reading.
    int timeouts          = 0;
  };

  CUDA_EVENTS_ABI void read()
  {
    // The first kernel after the body may find its code evicted.
    const bool off = is_off() && is_off(); // NOLINT(misc-redundant-expression)
    count_.disturbed += off || count_.was_off ? count_.unchecked : 0;
    count_.checked += std::exchange(count_.unchecked, 0);
    count_.was_off = off;
    since_reading_ = {};
  }

  CUDA_EVENTS_ABI bool is_off()
  {
    if (!quiet_ || count_.timeouts >= 2)
    {
      return quiet_.has_value();
    }
    cudaStream_t side = target_.side.get();
    const std::optional<double> time =
      samples_.take(side, own_gate_timeout, [&] { target_.kernels.launch_empty(side); });
    count_.timeouts += time ? 0 : 1;
    return !time || (quiet_ && !quiet_->explains(*time, mhz_));
  }

  const measure_target& target_;
  sampler& samples_;
  std::optional<kept_calibration> quiet_;
  tally count_;
  double mhz_ = 0;
  host_timer since_reading_;
};

CUDA_EVENTS_END_DETAIL
