// The raw samples of a run, and the warnings that they call for.

#pragma once

#include <cuda_events/detail/driver/nanoseconds.h>
#include <cuda_events/detail/measure/statistics.h>
#include <cuda_events/measure_options.h>
#include <cuda_events/measure_status.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr double median_confidence = 0.95;
// Higher, because a false "faster" costs more than a few further samples.
inline constexpr double speedup_confidence = 0.99;

// No interval of fewer reaches that confidence.
inline constexpr std::size_t fewest_pairs = 8;

inline nanoseconds to_nanoseconds(double count) noexcept
{
  return nanoseconds{std::llround(count)};
}

// What two events do to a time on one GPU, in nanoseconds.
struct calibration
{
  double overhead          = 0;
  double no_work_threshold = 0; // A raw time below this means that the stream held no work.
  double jitter            = 20; // How far the overhead strays to either side; at least half a step of the GPU's clock.
  bool complete            = false;
};

// What one body's sampling found.
struct run_record
{
  series raw; // In nanoseconds, in order.
  calibration gpu;
  bool gated         = false;
  stop_reason reason = stop_reason::converged;

  [[nodiscard]] series corrected() const
  {
    series times = raw;
    for (double& time : times)
    {
      time = std::max(time - gpu.overhead, 0.0);
    }
    return times;
  }
};

// How far the median's interval may reach to either side.
inline double tolerance(const run_record& run, const measure_options& options, double middle) noexcept
{
  return std::max(options.target_noise * middle,
                  options.resolution ? options.resolution->nanoseconds() : run.gpu.jitter);
}

inline std::vector<measure_warning> warnings_of(const run_record& run, const measure_options& options)
{
  const series in_order  = run.corrected();
  const series ascending = sorted(in_order);
  const double middle    = median(ascending);
  const double allowed   = std::max(tolerance(run, options, middle), run.gpu.jitter);
  const bounds known     = median_bounds(ascending, median_confidence);
  const double spread    = quantile(ascending, 0.75) - quantile(ascending, 0.25);

  std::vector<measure_warning> found;
  const auto warn_if = [&](bool holds, measure_warning warning) {
    if (holds)
    {
      found.push_back(warning);
    }
  };
  warn_if(drifts(in_order, std::max(0.01 * middle, 2 * allowed)), measure_warning::drift);
  warn_if(known.confidence < median_confidence || known.half_width() > std::max(0.01 * middle, 2 * allowed)
            || spread > std::max(0.1 * middle, 4 * allowed),
          measure_warning::high_noise);
  warn_if(!run.gated, measure_warning::no_gate);
  warn_if(median(sorted(run.raw)) < run.gpu.no_work_threshold, measure_warning::no_work);
  warn_if(!run.gpu.complete, measure_warning::uncalibrated);
  return found;
}

CUDA_EVENTS_END_DETAIL
