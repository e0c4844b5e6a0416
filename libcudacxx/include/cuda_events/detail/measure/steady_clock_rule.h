// For an autotuner, which compares separate runs: decides when the samples were taken at a clock that will last.
//
// A GPU at its power limit keeps the rested clock for up to 0.1 s, and then falls to a level that depends on the body.
// After about a second it dips far below that level for 0.2 s. Samples from either end would mislead the autotuner.

#pragma once

#include <cuda_events/detail/measure/host_timer.h>
#include <cuda_events/detail/measure/sm_clock.h>

CUDA_EVENTS_BEGIN_DETAIL

class steady_clock_rule
{
public:
  steady_clock_rule(const sm_clock& clock, time_span max_time) noexcept
      : clock_(clock)
      , unit_(std::min<time_span>(max_time, std::chrono::milliseconds{100}))
  {}

  // Whether a body that takes this long draws too little power to lower the clock, between the flushes of the cache.
  [[nodiscard]] static bool is_light(time_span run_time) noexcept
  {
    return run_time < std::chrono::microseconds{100};
  }

  [[nodiscard]] bool is_met(const run_record& run, time_span elapsed) const
  {
    if (elapsed >= 8 * unit_ || run.is_disqualified() || run.raw.size() < 2)
    {
      return elapsed >= 8 * unit_ || run.is_disqualified();
    }
    const double level  = level_of(run);
    const auto at_level = std::count_if(run.clocks_mhz.begin(), run.clocks_mhz.end(), is_near(level));
    const double share  = static_cast<double>(at_level) / static_cast<double>(run.raw.size());
    if (clock_.is_low(level))
    {
      return share * elapsed >= 2.5 * unit_;
    }
    const time_span busy{median(sorted(run.raw)) * static_cast<double>(run.raw.size())};
    return (2 * busy < elapsed && share > 0.9) || share * elapsed >= 1.5 * unit_;
  }

  static void drop_samples_at_other_clocks(run_record& run)
  {
    const auto is_kept = is_near(level_of(run));
    std::size_t kept   = 0;
    for (std::size_t index = 0; index < run.raw.size(); ++index)
    {
      if (is_kept(run.clocks_mhz[index]))
      {
        run.raw[kept]          = run.raw[index];
        run.clocks_mhz[kept++] = run.clocks_mhz[index];
      }
    }
    run.raw.resize(kept);
    run.clocks_mhz.resize(kept);
  }

private:
  struct is_near
  {
    double level;

    explicit is_near(double mhz) noexcept
        : level(mhz)
    {}

    bool operator()(double mhz) const noexcept
    {
      return std::abs(mhz - level) <= 0.04 * level;
    }
  };

  // The middle reading of the later two thirds.
  static double level_of(const run_record& run)
  {
    const series& all  = run.clocks_mhz;
    const series later = sorted({all.begin() + static_cast<std::ptrdiff_t>(all.size() / 3), all.end()});
    return later[later.size() / 2];
  }

  const sm_clock& clock_;
  const time_span unit_;
};

CUDA_EVENTS_END_DETAIL
