// Results as JSON. Within a version, fields may be added but never change.

#pragma once

#include <cuda_events/detail/measure/names.h>
#include <cuda_events/detail/text/json.h>
#include <cuda_events/ranking.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr int measurement_json_version = 1;
inline constexpr int ranking_json_version     = 1;

inline std::string to_json(nanoseconds time)
{
  return std::to_string(time.count());
}

inline std::string to_json(measure_warning warning)
{
  return json_string(name_of(warning));
}

inline std::string to_json(std::optional<double> number, int decimals = 3)
{
  return number ? json_number(*number, decimals) : "null";
}

inline std::string json_boolean(bool holds)
{
  return holds ? "true" : "false";
}

inline std::optional<double> unless_zero(double number) noexcept
{
  return number != 0 ? std::optional<double>{number} : std::nullopt;
}

inline std::string to_json(const std::map<std::string, std::string>& parameters)
{
  json_fields fields;
  for (const auto& [key, value] : parameters)
  {
    fields.emplace_back(key, json_string(value));
  }
  return json_object(fields);
}

inline std::string to_json(const measure_environment& environment)
{
  return json_object({
    {"gpu", json_string(environment.gpu)},
    {"driver_version", json_string(environment.driver_version)},
    {"library_version", json_string(environment.library_version)},
    {"peak_bytes_per_second", to_json(unless_zero(environment.peak_bytes_per_second), 0)},
    {"cache_bytes", to_json(unless_zero(environment.cache_bytes), 0)},
  });
}

template <class Element>
std::string json_array(const std::vector<Element>& elements)
{
  std::string text;
  for (const Element& element : elements)
  {
    text += (text.empty() ? "" : ",") + to_json(element);
  }
  return '[' + text + ']';
}

CUDA_EVENTS_BEGIN_FUNCTIONS

inline std::string result_json(const measurement& result)
{
  const interval<nanoseconds> known = result.median_interval();
  return json_object({
    {"format", json_string("cuda_events.measurement")},
    {"version", std::to_string(measurement_json_version)},
    {"name", json_string(result.name())},
    {"cold_cache", json_boolean(result.cold_cache())},
    {"parameters", to_json(result.parameters())},
    {"clocks", json_string(name_of(result.clocks()))},
    {"graph_runs", std::to_string(result.graph_runs())},
    {"has_setup", json_boolean(result.has_setup())},
    {"run_id", json_string(result.run_id())},
    {"environment", to_json(result.environment())},
    {"median_ns", to_json(result.median())},
    {"loop_time_ns", to_json(result.loop_time())},
    {"median_low_ns", to_json(known.low)},
    {"median_high_ns", to_json(known.high)},
    {"confidence", json_number(known.confidence, 4)},
    {"mean_ns", to_json(result.mean())},
    {"min_ns", to_json(result.min())},
    {"p10_ns", to_json(result.quantile(0.1))},
    {"p90_ns", to_json(result.quantile(0.9))},
    {"p99_ns", to_json(result.quantile(0.99))},
    {"max_ns", to_json(result.max())},
    {"raw_median_ns", to_json(result.raw_median())},
    {"excess_ns", to_json(result.excess())},
    {"bytes_per_second", to_json(result.bytes_per_second())},
    {"items_per_second", to_json(result.items_per_second())},
    {"flops_per_second", to_json(result.flops_per_second())},
    {"from_cache", json_boolean(result.from_cache())},
    {"write_back_ns", to_json(result.write_back_time())},
    {"fraction_of_peak_bandwidth", to_json(result.fraction_of_peak_bandwidth(), 6)},
    {"host_time_ns", to_json(result.host_time())},
    {"empty_launch_ns", to_json(result.empty_launch_time())},
    {"sm_clock_mhz", to_json(unless_zero(result.sm_clock_mhz()), 0)},
    {"stopped_by", json_string(name_of(result.stopped_by()))},
    {"warnings", json_array(result.warnings())},
    {"launch_error", result.launch_error_name().empty() ? "null" : json_string(result.launch_error_name())},
    {"unjoined_check_skipped", json_boolean(result.unjoined_check_skipped())},
    {"samples_ns", json_array(result.samples())},
    {"raw_samples_ns", json_array(result.raw_samples())},
  });
}

inline std::string result_json(const comparison& result)
{
  const interval<double> known = result.speedup_interval();
  return json_object({
    {"format", json_string("cuda_events.comparison")},
    {"version", std::to_string(measurement_json_version)},
    {"run_id", json_string(result.baseline().run_id())},
    {"verdict", json_string(name_of(result.verdict()))},
    {"speedup", json_number(result.speedup(), 9)},
    {"speedup_low", json_number(known.low, 9)},
    {"speedup_high", json_number(known.high, 9)},
    {"confidence", json_number(known.confidence, 4)},
    {"loop_verdict", json_string(name_of(result.loop_verdict()))},
    {"loop_speedup", json_number(result.loop_speedup(), 9)},
    {"baseline", result_json(result.baseline())},
    {"candidate", result_json(result.candidate())},
  });
}

inline std::string result_json(const ranking_entry& entry)
{
  return json_object({
    {"name", json_string(entry.name)},
    {"index", std::to_string(entry.index)},
    {"disqualified", json_boolean(entry.result.disqualified())},
    {"tied_with_best", json_boolean(entry.tied_with_best)},
    {"slowdown", to_json(unless_zero(entry.slowdown), 9)},
    {"slowdown_low", to_json(unless_zero(entry.slowdown_interval.low), 9)},
    {"slowdown_high", to_json(unless_zero(entry.slowdown_interval.high), 9)},
    {"confidence", json_number(entry.slowdown_interval.confidence, 4)},
    {"measurement", result_json(entry.result)},
  });
}

inline std::string result_json(const ranking& result)
{
  std::string entries;
  for (const ranking_entry& entry : result.entries())
  {
    entries += (entries.empty() ? "" : ",") + result_json(entry);
  }
  const ranking_entry& first                 = result.entries().front();
  const std::optional<ranking_entry> in_loop = result.best_in_loop();
  return json_object({
    {"format", json_string("cuda_events.ranking")},
    {"version", std::to_string(ranking_json_version)},
    {"run_id", json_string(first.result.run_id())},
    {"best", first.result.disqualified() ? "null" : json_string(first.name)},
    {"best_in_loop", in_loop ? json_string(in_loop->name) : "null"},
    {"entries", '[' + entries + ']'},
  });
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
