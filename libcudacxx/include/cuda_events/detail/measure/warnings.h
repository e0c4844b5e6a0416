// The warnings that a body's samples call for.

#pragma once

#include <cuda_events/detail/measure/estimates.h>

CUDA_EVENTS_BEGIN_DETAIL

inline std::vector<measure_warning> warnings_of(const run_record& run, const measure_options& options)
{
  const series in_order      = run.corrected();
  const series ascending     = sorted(in_order);
  const auto [middle, known] = median_of(run);
  // At its power limit a healthy GPU moves its clock up and down by several percent, about once a second.
  const double wander  = run.in_blocks ? 0.04 * middle : 0;
  const double allowed = std::max({tolerance(run, options, middle), run.gpu.jitter, wander});
  const double visible = std::max(0.01 * middle, 2 * allowed);
  const double spread  = interquartile_range(ascending);
  // With a cold cache, the gaps between kernels vary by this much on a quiet GPU.
  const double cold_gaps = options.cold_cache ? 1000 : 0;
  // The samples of a body that left a ranking early are few on purpose.
  const bool cut_short = run.reason == stop_reason::eliminated || run.reason == stop_reason::disqualified;
  const bool unsure    = known.confidence < median_confidence || known.half_width() > visible;

  std::vector<measure_warning> found;
  const auto warn_if = [&](bool holds, measure_warning warning) {
    if (holds)
    {
      found.push_back(warning);
    }
  };
  warn_if(drifts(in_order, visible), measure_warning::drift);
  warn_if((unsure && !cut_short) || spread > std::max(0.1 * middle, 4 * allowed) + cold_gaps,
          measure_warning::high_noise);
  warn_if(!run.gated, measure_warning::no_gate);
  warn_if(run.has_no_work(), measure_warning::no_work);
  warn_if(!run.gpu.complete, measure_warning::uncalibrated);
  warn_if(run.clock_unsettled || 10 * run.slow_clock_samples > run.raw.size(), measure_warning::throttled);
  warn_if(run.failure.status != cudaSuccess, measure_warning::failed_launch);
  warn_if(run.unjoined, measure_warning::unjoined_work);
  warn_if(run.queue_overflowed, measure_warning::host_bound);
  warn_if(has_uneven_calls(run) && !run.is_disqualified(), measure_warning::uneven_calls);
  return found;
}

CUDA_EVENTS_END_DETAIL
