// Decides when a run has enough samples, and reports its progress.

#pragma once

#include <cuda_events/detail/measure/run_record.h>

CUDA_EVENTS_BEGIN_DETAIL

// It looks only at how wide the interval is, never at where it lies, so stopping early favours no verdict.
class stopping_rule
{
public:
  explicit stopping_rule(const measure_options& options) noexcept
      : options_(options)
  {}

  // `runs` holds one body's samples, or a baseline's and a candidate's.
  std::optional<stop_reason> should_stop(const std::vector<run_record>& runs)
  {
    const std::size_t count = runs.front().raw.size();
    const double elapsed    = std::chrono::duration<double, std::nano>{clock::now() - begin_}.count();

    std::optional<stop_reason> reason;
    if (count >= options_.max_samples)
    {
      reason = stop_reason::max_samples;
    }
    else if (elapsed >= options_.max_time.nanoseconds() && (runs.size() == 1 || count >= fewest_pairs))
    {
      reason = stop_reason::max_time;
    }
    const bool may_converge = count >= options_.min_samples && elapsed >= options_.min_time.nanoseconds();
    const bool report_due   = options_.progress && (reason || elapsed >= next_report_);
    if (!(may_converge && count >= next_estimate_) && !report_due)
    {
      return reason;
    }

    next_estimate_       = count + (count / 8); // An estimate sorts the samples, so estimates grow rarer.
    const estimate state = estimate_of(runs);
    if (!reason && may_converge && state.good_enough)
    {
      reason = stop_reason::converged;
    }
    if (options_.progress && (report_due || reason))
    {
      next_report_ = elapsed + 100e6;
      options_.progress(
        {count, to_nanoseconds(elapsed), to_nanoseconds(state.middle), state.noise, reason.has_value()});
    }
    return reason;
  }

private:
  using clock = std::chrono::steady_clock;

  struct estimate
  {
    double middle;
    double noise;
    bool good_enough;
  };

  [[nodiscard]] estimate estimate_of(const std::vector<run_record>& runs) const
  {
    const bool paired     = runs.size() == 2;
    const series first    = runs.front().corrected();
    const series times    = sorted(first);
    const series speedups = paired ? sorted(ratios(first, runs.back().corrected())) : series{};
    const series& judged  = paired ? speedups : times;
    const double wanted   = paired ? speedup_confidence : median_confidence;
    const bounds known    = median_bounds(judged, wanted);

    const double middle = median(times);
    const double scale  = std::max(middle, 1.0);
    const double noise  = known.half_width() / (paired ? median(speedups) : scale);
    // A ratio is as coarse as the shorter of its two times.
    const double shorter = paired ? std::max(std::min(scale, scale / median(speedups)), 1.0) : scale;
    return {middle, noise, known.confidence >= wanted && noise <= tolerance(runs.front(), options_, shorter) / shorter};
  }

  const measure_options& options_;
  const clock::time_point begin_ = clock::now();
  std::size_t next_estimate_     = 0;
  double next_report_            = 0;
};

CUDA_EVENTS_END_DETAIL
