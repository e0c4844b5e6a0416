// What one run costs in a steady loop, and how two bodies compare there.

#pragma once

#include <cuda_events/detail/measure/estimates.h>

CUDA_EVENTS_BEGIN_DETAIL

// The speed of a host wanders by about this much from one moment to the next, which no short loop can see.
inline constexpr double host_drift = 0.1;

inline double typical_host_time(const run_record& run)
{
  const series ascending = sorted(run.host_times);
  const double middle    = median(ascending);
  return are_uneven(ascending, host_noise(middle)) ? mean(ascending) : middle;
}

// A sample's call follows a wait, which makes it slower than one in a loop.
inline double host_time_of(const run_record& run)
{
  return run.host_loop ? run.host_loop->value : typical_host_time(run);
}

// Whether the GPU waits for the host in a loop. A loop also has a gap between one run and the next.
inline bool host_limits_loop(const run_record& run)
{
  constexpr double longest_gap = 1500;
  const double on_gpu          = typical_of(run).value + run.write_back;
  return !run.gated || (run.loop ? run.loop->value > (1.05 * on_gpu) + longest_gap : host_time_of(run) > on_gpu);
}

// A loop runs at the pace of the GPU or of the host, whichever is slower.
inline double pace_of(const run_record& run, double on_host)
{
  return std::max({typical_of(run).value + run.write_back, on_host, 1.0});
}

inline double sampled_loop_time(const run_record& run)
{
  return pace_of(run, typical_host_time(run));
}

inline estimate loop_of(const run_record& run)
{
  estimate found = run.loop.value_or(typical_of(run));
  if (!run.loop)
  {
    const double shift = pace_of(run, host_time_of(run)) - found.value;
    found              = {found.value + shift, {found.known.low + shift, found.known.high + shift}};
  }
  const double drift = host_limits_loop(run) ? host_drift : 0.01;
  found.known.low    = std::min(found.known.low, found.value * (1 - drift));
  found.known.high   = std::max(found.known.high, found.value * (1 + drift));
  return found;
}

// Where the GPU sets an even pace for both loops, the paired samples know the speed-up better than the loops do.
inline estimate loop_speedup_of(const run_record& baseline, const run_record& candidate)
{
  const estimate on_gpu = speedup_of(baseline, candidate);
  estimate in_loop      = ratio_of(loop_of(baseline), loop_of(candidate));
  if (!host_limits_loop(baseline) && !host_limits_loop(candidate) && !has_uneven_calls(baseline)
      && !has_uneven_calls(candidate) && std::abs((in_loop.value / on_gpu.value) - 1) < 0.05)
  {
    return on_gpu;
  }
  // A shared core can change its speed by half between two loops. The samples were interleaved, so they must agree.
  const double sampled = sampled_loop_time(baseline) / sampled_loop_time(candidate);
  if (host_limits_loop(baseline) && host_limits_loop(candidate))
  {
    in_loop.known.low  = std::min(in_loop.known.low, sampled * (1 - host_drift));
    in_loop.known.high = std::max(in_loop.known.high, sampled * (1 + host_drift));
  }
  in_loop.known.confidence = on_gpu.known.confidence; // Too few samples allow neither verdict.
  return in_loop;
}

CUDA_EVENTS_END_DETAIL
