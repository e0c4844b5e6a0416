//! @file
//! The time of a kernel, in one call; and the faster of two, or the fastest of many.

#pragma once

#include <cuda_events/detail/measure/result_file.h>
#include <cuda_events/detail/measure/run.h>
#include <cuda_events/measure_options.h>
#include <cuda_events/measurement.h>
#include <cuda_events/measurement_io.h>
#include <cuda_events/ranking.h>

CUDA_EVENTS_BEGIN_NAMESPACE
CUDA_EVENTS_BEGIN_FUNCTIONS

//! Times the GPU work that `body` queues on `stream`, and blocks the host until that time is known well enough.
//!
//! `body` takes a `cuda::stream_ref` or a `cudaStream_t`, and is called many times, on this thread. Its host time
//! counts only in `measurement::loop_time`. If it blocks, as a synchronisation does, the result carries
//! `measure_warning::no_gate`. What it throws passes through. The first call in a context also calibrates. If the
//! options have a name, the result is appended to the file that the environment variable `CUDA_EVENTS_RESULTS` names.
//! @throws cuda::cuda_error if an option makes no sense, the stream is capturing, the check for unjoined work has
//! invalidated another stream's capture, the work faults, `graph_runs` is set and the body cannot be captured, or the
//! result file cannot be written.
template <class Body>
[[nodiscard]] measurement measure(::cuda::stream_ref stream, Body&& body, const measure_options& options = {})
{
  const auto runs =
    detail::run_bodies(detail::run_kind::measure, stream, {{"the body", detail::erase_body(body)}}, options);
  return detail::collected(detail::access::make<measurement>(runs.front(), options), options);
}

//! Times two bodies as `measure` does, in pairs of random order, so that drift hits both alike. `options.setup` runs
//! before either, and `options.target_noise` applies to the speed-up.
template <class Baseline, class Candidate>
[[nodiscard]] comparison
compare(::cuda::stream_ref stream, Baseline&& baseline, Candidate&& candidate, const measure_options& options = {})
{
  const std::vector<named_body> bodies{{"the baseline", detail::erase_body(baseline)},
                                       {"the candidate", detail::erase_body(candidate)}};
  const auto runs = detail::run_bodies(detail::run_kind::compare, stream, bodies, options);
  return detail::collected(detail::access::make<comparison>(runs.front(), runs.back(), options), options);
}

//! Times any number of variants as `measure` does, in rounds of random order, and stops sampling those that are clearly
//! slower than the leader.
//! @throws cuda::cuda_error as `measure` does, and if there is no variant, one has no body, or two share a name.
[[nodiscard]] inline ranking
rank(::cuda::stream_ref stream, const std::vector<named_body>& variants, const measure_options& options = {})
{
  detail::validate(variants);
  std::vector<std::string> names;
  std::vector<named_body> bodies;
  for (const named_body& each : variants)
  {
    names.push_back(each.name);
    bodies.push_back({"the variant " + detail::json_string(each.name), std::cref(each.body)});
  }
  const auto runs = detail::run_bodies(detail::run_kind::rank, stream, bodies, options);
  return detail::collected(detail::access::make<ranking>(names, runs, options), options);
}

//! The same for any range of names and bodies, such as a `std::map` or a vector of pairs.
template <class Range, class = decltype(std::begin(std::declval<const Range&>()))>
[[nodiscard]] ranking rank(::cuda::stream_ref stream, const Range& variants, const measure_options& options = {})
{
  std::vector<named_body> copies;
  copies.reserve(static_cast<std::size_t>(std::distance(std::begin(variants), std::end(variants))));
  for (const auto& [name, body] : variants)
  {
    copies.push_back({std::string{name}, body});
  }
  return rank(stream, copies, options);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_NAMESPACE
