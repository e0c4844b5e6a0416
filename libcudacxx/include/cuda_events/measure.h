//! @file
//! The time of a kernel, as a profiler would give it, in one call.

#pragma once

#include <cuda_events/detail/measure/run.h>
#include <cuda_events/measure_options.h>
#include <cuda_events/measurement.h>
#include <cuda_events/measurement_io.h>

CUDA_EVENTS_BEGIN_NAMESPACE
CUDA_EVENTS_BEGIN_FUNCTIONS

//! Times the GPU work that `body` queues on `stream`, and blocks the host until that time is known well enough.
//!
//! `body` takes a `cuda::stream_ref` or a `cudaStream_t`, and is called many times, on this thread. Its host time is
//! not counted. If it blocks, as a synchronisation does, the result carries `measure_warning::no_gate`. What it throws
//! passes through. The first call in a context also calibrates.
//! @throws cuda::cuda_error if an option makes no sense, the stream is capturing, or the work fails.
template <class Body>
[[nodiscard]] measurement measure(::cuda::stream_ref stream, Body&& body, const measure_options& options = {})
{
  const auto runs = detail::measuring_run{stream, {detail::erase_body(body)}, options}.run();
  return detail::access::make<measurement>(runs.front(), options);
}

//! Times two bodies as `measure` does, in pairs of random order, so that drift hits both alike. `options.setup` runs
//! before either, and `options.target_noise` applies to the speed-up.
template <class Baseline, class Candidate>
[[nodiscard]] comparison
compare(::cuda::stream_ref stream, Baseline&& baseline, Candidate&& candidate, const measure_options& options = {})
{
  const auto runs =
    detail::measuring_run{stream, {detail::erase_body(baseline), detail::erase_body(candidate)}, options}.run();
  return detail::access::make<comparison>(runs.front(), runs.back(), options);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_NAMESPACE
