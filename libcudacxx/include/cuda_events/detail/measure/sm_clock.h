// Reads the SM clock with a kernel, and knows the clock of the GPU at rest. NVML would lag by over 100 ms.

#pragma once

#include <cuda_events/detail/driver/pinned_counter.h>
#include <cuda_events/detail/measure/host_timer.h>
#include <cuda_events/detail/measure/target.h>

CUDA_EVENTS_BEGIN_DETAIL

// Without the helper kernels every reading is 0, and none is low.
class sm_clock
{
public:
  CUDA_EVENTS_ABI explicit sm_clock(const measure_target& target)
      : target_(target)
      , mailbox_(target.ctx, measuring)
      , rated_mhz_(target.attribute(cudaDevAttrClockRate) / 1e3)
      , rested_mhz_(target.cache.get(&context_cache::contents::rested_mhz))
  {}

  // In MHz. It reads anew at most once a millisecond, which is far quicker than the clock moves.
  CUDA_EVENTS_ABI double now()
  {
    if (latest_mhz_ == 0 || since_reading_.elapsed() >= std::chrono::milliseconds{1})
    {
      read_for(std::chrono::microseconds{10});
    }
    return latest_mhz_;
  }

  [[nodiscard]] bool is_low(double mhz) const noexcept
  {
    return mhz > 0 && mhz < low_fraction * rested_mhz_;
  }

  [[nodiscard]] bool knows_rested_clock() const noexcept
  {
    return rested_mhz_ > 0;
  }

  // The GPU runs one thread meanwhile. That draws no power, but keeps it from dropping to its idle clock.
  CUDA_EVENTS_ABI void rest(time_span duration)
  {
    for (const host_timer timer; target_.kernels && timer.elapsed() < duration;)
    {
      read_for(std::chrono::microseconds{250});
    }
  }

  // Rests until the clock is that of a rested GPU, for at most a second. A clock that stays put for longer than any
  // step of a recovery is locked or capped there, and counts as the rested clock from then on.
  CUDA_EVENTS_ABI bool recover()
  {
    const double wanted          = knows_rested_clock() ? rested_mhz_ : rated_mhz_;
    const time_span longest_step = std::chrono::milliseconds{knows_rested_clock() ? 500 : 120};
    const host_timer timer;
    host_timer unchanged;
    double level = now();
    // Once it waits, it waits a little longer than it must, so that the next reading is not low again by a hair.
    for (bool waiting = level > 0 && level < low_fraction * wanted; waiting;)
    {
      if (timer.elapsed() > std::chrono::seconds{1})
      {
        return false;
      }
      rest(std::chrono::milliseconds{1});
      if (std::abs(latest_mhz_ - level) > 0.005 * level)
      {
        level     = latest_mhz_;
        unchanged = {};
      }
      const time_span patience = level < low_fraction * wanted ? longest_step : std::chrono::milliseconds{50};
      waiting                  = level < 0.99 * wanted && unchanged.elapsed() < patience;
    }
    // The clock overshoots by 2% after a load, which must not raise the standard.
    if (is_low(latest_mhz_) || latest_mhz_ > 1.03 * rested_mhz_)
    {
      rested_mhz_ = rated_mhz_ > 0 ? std::min(latest_mhz_, rated_mhz_) : latest_mhz_;
      target_.cache.update([this](context_cache::contents& kept) { kept.rested_mhz = rested_mhz_; });
    }
    return true;
  }

private:
  // A rested GPU's clock strays by a step or two of 0.75%, and a short reading by half of one.
  static constexpr double low_fraction = 0.98;

  CUDA_EVENTS_ABI void read_for(std::chrono::nanoseconds window)
  {
    if (target_.kernels)
    {
      target_.kernels.read_clock(
        target_.side.get(), mailbox_.payload_address(), static_cast<std::uint64_t>(window.count()));
      synchronize(target_.side.get(), target_.hooks);
      latest_mhz_    = mailbox_.payload() / 1e3;
      since_reading_ = {};
    }
  }

  const measure_target& target_;
  pinned_counter mailbox_;
  const double rated_mhz_;
  double rested_mhz_;
  double latest_mhz_ = 0;
  host_timer since_reading_;
};

// Keeps a body that draws much power at the boost clock, by resting in proportion to the time that it runs.
class boost_pacer
{
public:
  explicit boost_pacer(sm_clock& clock) noexcept
      : clock_(clock)
  {}

  CUDA_EVENTS_ABI void start(bool rest_at_once)
  {
    rest_ratio_ = rest_at_once ? 1 : 0;
    gave_up_    = !clock_.recover();
  }

  CUDA_EVENTS_ABI void rest_after(time_span busy)
  {
    owed_ += gave_up_ ? time_span{} : rest_ratio_ * busy;
    if (owed_ >= std::chrono::microseconds{250})
    {
      clock_.rest(std::min<time_span>(owed_, std::chrono::milliseconds{200}));
      owed_ = {};
    }
  }

  // For when the clock has fallen: waits for it, and rests more from now on. False once that has proved useless.
  CUDA_EVENTS_ABI bool back_off()
  {
    constexpr int most_rest = 8;
    gave_up_                = gave_up_ || rest_ratio_ >= most_rest || !clock_.recover();
    rest_ratio_             = gave_up_ ? rest_ratio_ : std::max(2 * rest_ratio_, 1);
    return !gave_up_;
  }

private:
  sm_clock& clock_;
  time_span owed_{};
  int rest_ratio_ = 0;
  bool gave_up_   = false;
};

CUDA_EVENTS_END_DETAIL
