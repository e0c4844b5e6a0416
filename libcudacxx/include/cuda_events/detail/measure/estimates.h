// What the samples say of a median or a speed-up, and how surely.

#pragma once

#include <cuda_events/detail/measure/uneven_calls.h>
#include <cuda_events/measure_options.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr double median_confidence = 0.95;
// Higher, because a false "faster" costs more than a few further samples.
inline constexpr double speedup_confidence = 0.99;

// No interval of fewer reaches that confidence.
inline constexpr std::size_t fewest_pairs = 8;

// Samples from blocks are not independent, so their intervals come from the medians of this many batches. A batch
// median may still be off by one step of the SM clock for a whole block.
inline constexpr std::size_t batch_count = 16;
inline constexpr double sm_clock_step    = 0.01;

inline estimate widened_by_clock_step(double value, bounds known) noexcept
{
  known.low  = std::min(known.low, value) * (1 - sm_clock_step);
  known.high = std::max(known.high, value) * (1 + sm_clock_step);
  return {value, known};
}

inline estimate median_of(const run_record& run)
{
  const series in_order  = run.corrected();
  const series ascending = sorted(in_order);
  if (!run.in_blocks)
  {
    return {median(ascending), median_bounds(ascending, median_confidence)};
  }
  return widened_by_clock_step(median(ascending),
                               median_bounds(sorted(batch_medians(in_order, batch_count)), median_confidence));
}

// The batches of a periodic body can agree although the samples hold a long call too few, so the interval covers a few.
inline estimate uneven_mean_of(const series& in_order)
{
  estimate found     = mean_of(in_order);
  const series times = sorted(in_order);
  const double range = times[times.size() - 3] - times[2]; // The most extreme may have been disturbed.
  const double reach = 4 * range / static_cast<double>(times.size());
  found.known.low    = std::max(std::min(found.known.low, found.value - reach), 0.0);
  found.known.high   = std::max(found.known.high, found.value + reach);
  return found;
}

// The time that stands for the body.
inline estimate typical_of(const run_record& run)
{
  return has_uneven_calls(run) ? uneven_mean_of(run.corrected()) : median_of(run);
}

// It holds if both intervals do. Times count as at least 1 ns, so that zeros divide.
inline estimate ratio_of(const estimate& above, const estimate& below)
{
  const series quotients =
    ratios({above.value, above.known.low, above.known.high}, {below.value, below.known.high, below.known.low});
  return {quotients[0], {quotients[1], quotients[2], std::min(above.known.confidence, below.known.confidence)}};
}

// The baseline's time over the candidate's, from the rounds in which both took part. If the calls of either are uneven,
// a pair says nothing, and it is the ratio of the typical times.
inline estimate speedup_of(const run_record& baseline, const run_record& candidate)
{
  const series before = baseline.corrected();
  const series after  = candidate.corrected();
  if (has_uneven_calls(baseline) || has_uneven_calls(candidate))
  {
    const auto typical = [](const run_record& run, const series& times) {
      const series ascending = sorted(times);
      return has_uneven_calls(run) ? uneven_mean_of(times)
                                   : estimate{median(ascending), median_bounds(ascending, speedup_confidence)};
    };
    const estimate ratio = ratio_of(typical(baseline, before), typical(candidate, after));
    return baseline.in_blocks ? widened_by_clock_step(ratio.value, ratio.known) : ratio;
  }
  if (!baseline.in_blocks)
  {
    const series speedups = sorted(ratios(before, after));
    return {median(speedups), median_bounds(speedups, speedup_confidence)};
  }
  const std::size_t count = std::min({batch_count, before.size(), after.size()});
  const series speedups   = sorted(ratios(batch_medians(before, count), batch_medians(after, count)));
  return widened_by_clock_step(ratios({median(sorted(before))}, {median(sorted(after))}).front(),
                               median_bounds(speedups, speedup_confidence));
}

// How far the median's interval may reach to either side.
inline double tolerance(const run_record& run, const measure_options& options, double middle) noexcept
{
  return std::max(options.target_noise * middle,
                  options.resolution ? options.resolution->nanoseconds() : run.gpu.jitter);
}

// The same as a fraction of that time.
inline double relative_tolerance(const run_record& run, const measure_options& options, double middle) noexcept
{
  const double scale = std::max(middle, 1.0);
  return tolerance(run, options, scale) / scale;
}

// The margin keeps one of many equal bodies from being called slower by chance.
inline bool is_surely_slower(const run_record& run, const run_record& best, const measure_options& options)
{
  const bounds slowdown = speedup_of(run, best).known;
  return slowdown.confidence >= speedup_confidence
      && slowdown.low > 1 + relative_tolerance(best, options, median_of(best).value);
}

// The index of the fastest that is still in the race, else of the fastest that is not disqualified.
inline std::optional<std::size_t> leader_of(const std::vector<run_record>& runs)
{
  std::optional<std::size_t> leader;
  std::pair<bool, double> least;
  for (std::size_t index = 0; index < runs.size(); ++index)
  {
    const run_record& run = runs[index];
    const std::pair<bool, double> key{run.reason == stop_reason::eliminated, typical_of(run).value};
    if (!run.raw.empty() && !run.is_disqualified() && (!leader || key < least))
    {
      leader = index;
      least  = key;
    }
  }
  return leader;
}

CUDA_EVENTS_END_DETAIL
