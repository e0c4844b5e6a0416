// Refuses options and variants that make no sense, by name.

#pragma once

#include <cuda_events/detail/driver/fail.h>
#include <cuda_events/detail/text/json.h>
#include <cuda_events/ranking.h>

#include <set>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

inline void validate(const measure_options& options)
{
  const auto refuse_unless = [](bool holds, const char* cause) {
    if (!holds)
    {
      refuse(cudaErrorInvalidValue, "measure", cause);
    }
  };
  // A count this large was negative before it became unsigned.
  constexpr auto most = static_cast<std::size_t>(INT64_MAX);
  // Each test is written so that a NaN fails it.
  refuse_unless(options.warmup_runs <= most, "measure_options::warmup_runs must not be negative");
  refuse_unless(options.warmup_time.nanoseconds() >= 0 && options.warmup_time.nanoseconds() <= 3600e9,
                "measure_options::warmup_time must be between zero and an hour");
  refuse_unless(options.target_noise >= 0 && options.target_noise < 1,
                "measure_options::target_noise must be a fraction, at least 0 and below 1");
  refuse_unless(!options.resolution || options.resolution->nanoseconds() >= 0,
                "measure_options::resolution must not be negative");
  refuse_unless(options.min_samples <= most, "measure_options::min_samples must not be negative");
  refuse_unless(options.min_time.nanoseconds() >= 0, "measure_options::min_time must not be negative");
  refuse_unless(options.max_samples > 0, "measure_options::max_samples must be at least 1");
  refuse_unless(options.max_time.nanoseconds() > 0, "measure_options::max_time must be positive");
  refuse_unless(options.gate_timeout.nanoseconds() > 0, "measure_options::gate_timeout must be positive");
  refuse_unless(options.bytes <= most, "measure_options::bytes must not be negative");
  refuse_unless(options.items <= most, "measure_options::items must not be negative");
  refuse_unless(options.flops >= 0 && options.flops <= 1e20, "measure_options::flops must be from 0 to 1e20");
  refuse_unless(options.clocks >= clock_state::boost && options.clocks <= clock_state::current,
                "measure_options::clocks must be boost, sustained or current");
  refuse_unless(options.graph_runs <= 1000000, "measure_options::graph_runs must be from 0 to 1,000,000");
  refuse_unless(options.graph_runs == 0 || !options.cold_cache,
                "measure_options::graph_runs cannot go with cold_cache: the runs in a graph follow each other at once");
  refuse_unless(options.graph_runs == 0 || !options.setup,
                "measure_options::graph_runs cannot go with setup: the runs in a graph follow each other at once");
  // Lowering a maximum alone is no mistake; raising the minimum past it is.
  const measure_options defaults{};
  refuse_unless(options.min_samples <= options.max_samples || options.min_samples == defaults.min_samples,
                "measure_options::min_samples must not exceed max_samples");
  refuse_unless(options.min_time.nanoseconds() <= options.max_time.nanoseconds()
                  || options.min_time.nanoseconds() == defaults.min_time.nanoseconds(),
                "measure_options::min_time must not exceed max_time");
}

inline void validate(const std::vector<named_body>& variants)
{
  if (variants.empty())
  {
    refuse(cudaErrorInvalidValue, "rank", "there are no variants");
  }
  std::set<std::string_view> names;
  for (const named_body& each : variants)
  {
    if (!each.body || !names.insert(each.name).second)
    {
      const std::string cause =
        (each.body ? "two variants are named " : "there is no body in the variant ") + json_string(each.name);
      refuse(cudaErrorInvalidValue, "rank", cause.c_str());
    }
  }
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
