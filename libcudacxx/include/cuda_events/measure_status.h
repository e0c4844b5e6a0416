//! @file
//! How a run of `measure`, `compare` or `rank` ended, and the reasons to doubt its result.

#pragma once

#include <cuda_events/detail/driver/config.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! Why sampling stopped.
enum class stop_reason
{
  converged, //!< The result is known as well as was asked.
  max_samples, //!< It reached `measure_options::max_samples` first.
  max_time, //!< It reached `measure_options::max_time` first.
  eliminated, //!< In `rank`, the body was clearly slower than another.
  disqualified, //!< In `compare` or `rank`, a body was disqualified, so further samples could decide nothing.
};

//! A reason to doubt a result. `no_work`, `failed_launch` and `unjoined_work` disqualify it: it wins no comparison.
enum class measure_warning
{
  drift, //!< The first and last samples differ: clocks, heat, or a body that changes its own input.
  high_noise, //!< The samples spread widely, or are too few to pin the median down.
  no_gate, //!< The body blocked behind the gate, so it ran without one: times include launch delays and host time.
  no_work, //!< The stream seems to hold no work, or too little to time: the body may launch on another one.
  uncalibrated, //!< Other work was running on the GPU, or the calibration failed, so times are raw.
  throttled, //!< The SM clock was not in the state that `measure_options::clocks` asks for.
  failed_launch, //!< CUDA rejected some of the work. `measurement::launch_error` gives the error.
  unjoined_work, //!< Some of the work ran on another stream, that was not forked from the measured one and joined.
  host_bound, //!< The body overflowed the launch queue, which cost it the gate.
  uneven_calls, //!< Some calls are far longer or shorter than the median, so verdicts rest on the mean.
};

CUDA_EVENTS_END_NAMESPACE
