// The sections of bench_accuracy, and what they share.

#pragma once

#include <cuda_events/measure.h>

#include "../harness.h"
#include "workloads.h"

namespace accuracy
{
namespace events = cuda_events;
using table      = std::vector<std::vector<std::string>>;

// errors.cpp. CUPTI perturbs the process from then on, so this comes last. `json_path` may be null.
void report_errors(cuda::stream_ref stream, const char* json_path);

// steadiness.cpp
void report_calibration(cuda::stream_ref stream);
void report_steadiness(cuda::stream_ref stream);
void report_clocks(cuda::stream_ref stream);
void report_processes(cuda::stream_ref stream);
void print_short_kernels(cuda::stream_ref stream);

// cold_cache.cpp
void report_cold_reads(cuda::stream_ref stream);
void launch_cold_reads(cuda::stream_ref stream);

// loops.cpp
void report_loops(cuda::stream_ref stream);

// verdicts.cpp
void report_comparisons(cuda::stream_ref stream);
void report_rankings(cuda::stream_ref stream);
void report_warnings(cuda::stream_ref stream);

// main.cpp
//! What this program prints when it is run again with `--only section`, under `launcher` if that is not empty.
std::vector<std::string> lines_of_child(const std::string& launcher, const std::string& section);

inline double nanoseconds_of(const events::measurement& result)
{
  return static_cast<double>(result.median().count());
}

inline std::string microseconds(double nanoseconds)
{
  return bench::fixed(nanoseconds / 1000, 2);
}

inline std::string percent(double fraction)
{
  return bench::fixed(100 * fraction, 2) + '%';
}

//! How far the largest is above the smallest, as a fraction.
inline double spread_of(const std::vector<double>& values)
{
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  return (*high / *low) - 1;
}

inline std::string warnings_text(const events::measurement& result)
{
  std::string text;
  for (const events::measure_warning warning : result.warnings())
  {
    text += (text.empty() ? "" : ", ") + std::string{events::detail::name_of(warning)};
  }
  return text;
}

inline auto spin_for(double length_us)
{
  return [=](cudaStream_t stream) { workload_spin(stream, length_us); };
}

inline events::measurement
measure_workload(cuda::stream_ref stream, int workload, bool cold, events::measure_options options = {})
{
  options.cold_cache = cold;
  return events::measure(stream, [=](cudaStream_t on) { workload_launch(workload, on); }, options);
}
} // namespace accuracy
