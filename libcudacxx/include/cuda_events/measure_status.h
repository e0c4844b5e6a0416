//! @file
//! How a run of `measure` or `compare` ended, and the reasons to doubt its result.

#pragma once

#include <cuda_events/detail/driver/config.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! Why sampling stopped.
enum class stop_reason
{
  converged, //!< The result is known as well as was asked.
  max_samples, //!< It reached `measure_options::max_samples` first.
  max_time, //!< It reached `measure_options::max_time` first.
};

//! A reason to doubt a result.
enum class measure_warning
{
  drift, //!< The first and last samples differ: clocks, heat, or a body that changes its own input.
  high_noise, //!< The samples spread widely, or are too few to pin the median down.
  no_gate, //!< The body blocked behind the gate, so it ran without one: times include launch delays and host time.
  no_work, //!< The stream seems to hold no work: the body may launch on another one, or its launch may have failed.
  uncalibrated, //!< The overhead of the events could not be found, as on a busy GPU, so times are raw.
};

CUDA_EVENTS_END_NAMESPACE
