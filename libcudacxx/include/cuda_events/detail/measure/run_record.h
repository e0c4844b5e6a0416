// What the sampling of one body found.

#pragma once

#include <cuda_events/detail/driver/nanoseconds.h>
#include <cuda_events/detail/measure/statistics.h>
#include <cuda_events/measure_environment.h>
#include <cuda_events/measure_status.h>

#include <optional>

CUDA_EVENTS_BEGIN_DETAIL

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

  // The share of one run, where a sample holds that many.
  [[nodiscard]] calibration per_run(std::size_t runs) const noexcept
  {
    const auto count = static_cast<double>(runs);
    return {std::round(overhead / count), no_work_threshold / count, std::max(jitter / count, 1.0), complete};
  }
};

// A launch that CUDA rejected.
struct launch_failure
{
  cudaError_t status = cudaSuccess;
  std::string name{}; // NOLINT(readability-redundant-member-init): it may be left out of an initialiser.
};

// NOLINTBEGIN(readability-redundant-member-init)
struct run_record
{
  series raw{}; // In nanoseconds for each run, in order.
  calibration gpu{};
  bool gated         = true;
  stop_reason reason = stop_reason::converged;
  series clocks_mhz{}; // One for each sample; 0 where it is unknown.
  series host_times{};
  std::size_t slow_clock_samples = 0;
  bool clock_unsettled           = false;
  bool in_blocks                 = false; // The clock wandered under the load, so neighbouring samples are alike.
  bool queue_overflowed          = false;
  bool empty_graph               = false;
  bool unjoined                  = false;
  bool unjoined_check_skipped    = false;
  launch_failure failure{};
  measure_environment environment{};
  double longest_untimed_run = 0; // As the host saw it, after the body had returned.
  double write_back          = 0; // Of the dirty lines that a run leaves in a cold cache.
  double empty_launch        = 0; // The host's time for one, around the loop or else around the sampling.
  std::optional<estimate> loop{}; // Of one run, if a loop was timed.
  std::optional<estimate> host_loop{}; // Of one call, if a loop was timed on the host alone.

  [[nodiscard]] series corrected() const
  {
    series times = raw;
    for (double& time : times)
    {
      time = std::max(time - gpu.overhead, 0.0);
    }
    return times;
  }

  [[nodiscard]] bool has_no_work() const
  {
    return empty_graph || (!raw.empty() && median(sorted(raw)) < gpu.no_work_threshold);
  }

  [[nodiscard]] bool is_disqualified() const
  {
    return failure.status != cudaSuccess || unjoined || has_no_work();
  }
};
// NOLINTEND(readability-redundant-member-init)

CUDA_EVENTS_END_DETAIL
