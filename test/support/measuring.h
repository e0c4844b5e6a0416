// What the suites of measure, compare and rank share.
#pragma once

#include <support/library.h>

#include <cuda_events/measure.h>

#include <sstream>

namespace test
{
using warnings = std::vector<events::measure_warning>;

//! Exactly ten samples, after two runs to warm up.
struct measure_fixture : context_fixture
{
  const cuda::stream stream{device};
  events::measure_options options;

  measure_fixture()
  {
    load_kernels(stream.get());
    options.warmup_time  = 0s;
    options.max_samples  = 10;
    options.max_time     = 1h;
    options.gate_timeout = 5s;
  }
};

inline auto spin_for(std::chrono::nanoseconds time)
{
  return [time](cudaStream_t stream) { spin(stream, time); };
}

//! What `measure` should say of `spin_for(time)` on the simulated driver.
inline events::measurement::duration simulated_time(std::chrono::nanoseconds time)
{
  return events::measurement::duration{time.count() + sim::kernel_ns};
}

template <class Result>
std::string printed(const Result& result)
{
  std::ostringstream out;
  out << result;
  return out.str();
}
} // namespace test
