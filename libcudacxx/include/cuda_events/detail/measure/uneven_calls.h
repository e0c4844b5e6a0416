// Tells a body whose calls differ, as with gradient accumulation, from one whose samples were merely disturbed.

#pragma once

#include <cuda_events/detail/measure/run_record.h>

CUDA_EVENTS_BEGIN_DETAIL

// The distances from the median that are more than noise, in nanoseconds.
struct noise_limits
{
  double of_a_sample;
  double of_the_mean;
};

inline noise_limits gpu_noise(double middle) noexcept
{
  return {(0.25 * middle) + 3000, std::max(0.02 * middle, 500.0)}; // A copy varies by some microseconds.
}

inline noise_limits host_noise(double middle) noexcept
{
  return {middle + 10e3, 0.1 * middle};
}

// The host's scheduler interrupts many calls for some tens of microseconds.
inline noise_limits host_pause_noise(double middle, double on_gpu) noexcept
{
  return {middle + 100e3, 0.1 * std::max(middle, on_gpu)};
}

inline noise_limits noise_of(const run_record& run, double middle) noexcept
{
  return run.gated ? gpu_noise(middle) : host_noise(middle);
}

// Two far samples may be disturbances, but a third shows that they recur.
inline bool are_uneven(const series& ascending, noise_limits noise) noexcept
{
  return pull_of_far_samples(ascending, noise.of_a_sample, 2) > noise.of_the_mean;
}

// Whether the median says too little of the body, so that the mean stands for it.
inline bool has_uneven_calls(const run_record& run)
{
  const series ascending = sorted(run.corrected());
  return are_uneven(ascending, noise_of(run, median(ascending)));
}

// The time that stands for a finished measurement.
template <class Measurement>
nanoseconds typical_time(const Measurement& result) noexcept
{
  return result.has(measure_warning::uneven_calls) ? result.mean() : result.median();
}

// About how many calls there are for each long one, on the GPU or on the host; 0 if none recur.
inline double period_of_long_calls(const run_record& run)
{
  const auto period = [](const series& ascending, noise_limits noise) {
    const double middle = median(ascending);
    const auto far      = std::count_if(
      ascending.begin(), ascending.end(), [&](double time) { return std::abs(time - middle) > noise.of_a_sample; });
    return are_uneven(ascending, noise) ? static_cast<double>(ascending.size()) / static_cast<double>(far) : 0;
  };
  const series on_gpu  = sorted(run.corrected());
  const series on_host = sorted(run.host_times);
  return std::max(period(on_gpu, noise_of(run, median(on_gpu))),
                  period(on_host, host_pause_noise(median(on_host), median(on_gpu))));
}

// Whether a far sample, or a long run between the samples, may be the first of many. Differences within `tolerance`
// do not matter.
inline bool may_have_uneven_calls(const run_record& run, double tolerance)
{
  constexpr double wake_up_time = 50e3; // By which the host may notice the end of a run late.
  const series ascending        = sorted(run.corrected());
  const double middle           = median(ascending);
  const noise_limits noise      = noise_of(run, middle);
  const double margin           = std::max(noise.of_a_sample, tolerance);
  const series on_host          = sorted(run.host_times);
  const noise_limits pauses     = host_pause_noise(median(on_host), middle);
  const bool host_paused = pull_of_far_samples(on_host, std::max(pauses.of_a_sample, tolerance), 0) > pauses.of_the_mean
                        && !are_uneven(on_host, pauses);
  return (ascending.size() < 200 && (host_paused || pull_of_far_samples(ascending, margin, 0) > noise.of_the_mean))
      || (ascending.size() < 100 && run.longest_untimed_run > middle + margin + wake_up_time);
}

CUDA_EVENTS_END_DETAIL
