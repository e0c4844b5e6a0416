// The simulated driver's times are those of host threads, so on a loaded machine it passes for a busy GPU, whose
// calibration is refused and tried again by the next run.
#pragma once

#include <support/support.h>

#include <cuda_events/measure.h>

namespace test
{
//! On the simulated driver, measures until the stream's context has a calibration. Gives the number of runs.
inline std::size_t calibrate(CUstream stream)
{
  cuda_events::measure_options options;
  options.warmup_time = std::chrono::seconds{0};
  options.max_samples = 1;
  std::size_t runs    = 0;
  for (bool lacking = on_simulated_driver(); lacking; ++runs)
  {
    REQUIRE(runs < 100);
    lacking = cuda_events::measure(stream, [](CUstream) {}, options).has(cuda_events::measure_warning::uncalibrated);
  }
  return runs;
}
} // namespace test
