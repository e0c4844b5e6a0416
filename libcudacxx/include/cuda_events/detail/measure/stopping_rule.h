// Decides when a run has enough samples, drops the clear losers of a ranking, and reports the progress.

#pragma once

#include <cuda_events/detail/measure/estimates.h>
#include <cuda_events/detail/measure/host_timer.h>

CUDA_EVENTS_BEGIN_DETAIL

enum class run_kind
{
  measure,
  compare,
  rank
};

inline bool is_active(const run_record& run) noexcept
{
  return run.reason != stop_reason::eliminated && run.reason != stop_reason::disqualified;
}

// Convergence looks only at how wide an interval is, never at where it lies, so stopping early favours no verdict.
class stopping_rule
{
public:
  stopping_rule(run_kind kind, std::vector<run_record>& runs, const measure_options& options) noexcept
      : kind_(kind)
      , runs_(runs)
      , options_(options)
  {}

  // When sampling begins, or begins again.
  void restart() noexcept
  {
    timer_         = {};
    next_estimate_ = 0;
    next_report_   = {};
    discounted_    = {};
  }

  [[nodiscard]] time_span elapsed() const noexcept
  {
    return timer_.elapsed() - discounted_;
  }

  // Time that does not count against the limits.
  void discount(time_span time) noexcept
  {
    discounted_ += time;
  }

  // After a round. If it is the last, every record gets its reason. `spent` is the time that counts against the limits.
  bool should_stop(time_span spent, bool may_converge = true)
  {
    const std::size_t count = rounds();
    std::optional<stop_reason> reason;
    if (count >= options_.max_samples)
    {
      reason = stop_reason::max_samples;
    }
    else if (spent >= span_of(options_.max_time) && (runs_.size() == 1 || count >= fewest_pairs))
    {
      reason = stop_reason::max_time;
    }
    else if (count >= next_estimate_)
    {
      next_estimate_ = count + (count / 8); // An estimate sorts the samples, so estimates grow rarer.
      reason = judge(count, may_converge && count >= options_.min_samples && spent >= span_of(options_.min_time));
      next_estimate_ = rounds() < count ? 0 : next_estimate_;
    }
    for (run_record& run : runs_)
    {
      run.reason = reason && is_active(run) ? *reason : run.reason;
    }
    return reason.has_value();
  }

  void report_if_due()
  {
    if (options_.progress && elapsed() >= next_report_)
    {
      report(false);
    }
  }

  void report(bool done)
  {
    if (options_.progress)
    {
      next_report_         = elapsed() + std::chrono::milliseconds{100};
      const standing state = standing_now();
      options_.progress({rounds(),
                         to_nanoseconds(static_cast<double>(elapsed().count())),
                         to_nanoseconds(state.middle),
                         state.noise,
                         done});
    }
  }

private:
  struct standing
  {
    double middle;
    double noise;
    bool good_enough;
  };

  // The fewest samples of a body that is still sampled.
  [[nodiscard]] std::size_t rounds() const noexcept
  {
    const bool any_active = std::any_of(runs_.begin(), runs_.end(), is_active);
    std::size_t fewest    = SIZE_MAX;
    for (const run_record& run : runs_)
    {
      fewest = is_active(run) || !any_active ? std::min(fewest, run.raw.size()) : fewest;
    }
    return fewest;
  }

  std::optional<stop_reason> judge(std::size_t count, bool may_converge)
  {
    if (kind_ == run_kind::rank && count >= fewest_pairs && !eliminate())
    {
      return stop_reason::disqualified;
    }
    if (!may_converge)
    {
      next_estimate_ = kind_ == run_kind::rank ? next_estimate_ : 0;
      return std::nullopt;
    }
    if (kind_ == run_kind::compare && (runs_.front().is_disqualified() || runs_.back().is_disqualified()))
    {
      return stop_reason::disqualified;
    }
    // A body that has come back into a ranking has few samples.
    return rounds() == count && standing_now().good_enough ? std::optional{stop_reason::converged} : std::nullopt;
  }

  // False if no body is left. A leader may turn out to have long calls, so the losers are judged anew each time.
  bool eliminate()
  {
    const std::optional<std::size_t> leader = leader_of(runs_);
    const bool by_mean                      = leader && has_uneven_calls(runs_[*leader]);
    for (run_record& run : runs_)
    {
      if (is_active(run) && (!leader || run.is_disqualified()))
      {
        run.reason = stop_reason::disqualified;
      }
      else if (is_active(run) || (by_mean && run.reason == stop_reason::eliminated))
      {
        run.reason = is_surely_slower(run, runs_[*leader], options_) ? stop_reason::eliminated : stop_reason::converged;
      }
    }
    return std::any_of(runs_.begin(), runs_.end(), is_active);
  }

  // Of the reference's typical time and of each other body's ratio to it, the one that is least well known. A
  // comparison asks only for the ratio.
  [[nodiscard]] standing standing_now() const
  {
    const run_record& reference = runs_[kind_ == run_kind::rank ? leader_of(runs_).value_or(0) : 0];
    const auto [middle, known]  = typical_of(reference);
    standing state{median_of(reference).value, 0, true};
    // A mean of uneven calls takes hundreds of times as many samples as a median does for the same precision.
    const bool uneven = has_uneven_calls(reference);
    const auto add    = [&](bounds interval, double scale, double confidence, double time, bool by_mean) {
      const double noise = interval.half_width() / scale;
      state.noise        = std::max(state.noise, noise);
      state.good_enough =
        state.good_enough && interval.confidence >= confidence
        && noise <= std::max(relative_tolerance(reference, options_, time), by_mean ? 10 * options_.target_noise : 0);
    };
    if (kind_ != run_kind::compare)
    {
      add(known, std::max(middle, 1.0), median_confidence, middle, uneven);
    }
    for (const run_record& run : runs_)
    {
      if (&run != &reference && is_active(run) && !run.raw.empty() && !reference.raw.empty())
      {
        const estimate speedup = speedup_of(reference, run);
        // A ratio is as coarse as the shorter of its two times.
        add(speedup.known,
            speedup.value,
            speedup_confidence,
            std::min(middle, middle / speedup.value),
            uneven || has_uneven_calls(run));
      }
      if (is_active(run) && !has_uneven_calls(run) && may_have_uneven_calls(run, tolerance(run, options_, middle)))
      {
        state.good_enough = false;
      }
    }
    return state;
  }

  const run_kind kind_;
  std::vector<run_record>& runs_;
  const measure_options& options_;
  host_timer timer_;
  std::size_t next_estimate_ = 0;
  time_span next_report_{};
  time_span discounted_{};
};

CUDA_EVENTS_END_DETAIL
