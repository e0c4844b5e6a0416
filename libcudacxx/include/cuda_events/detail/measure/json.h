// Results as JSON. Within a version, fields may be added but never change.

#pragma once

#include <cuda_events/detail/measure/names.h>
#include <cuda_events/detail/text/json.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr int measurement_json_version = 1;

inline std::string to_json(nanoseconds time)
{
  return std::to_string(time.count());
}

inline std::string to_json(measure_warning warning)
{
  return json_string(name_of(warning));
}

inline std::string to_json(std::optional<double> rate)
{
  return rate ? json_number(*rate, 3) : "null";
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
    {"cold_cache", result.cold_cache() ? "true" : "false"},
    {"median_ns", to_json(result.median())},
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
    {"stopped_by", json_string(name_of(result.stopped_by()))},
    {"warnings", json_array(result.warnings())},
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
    {"verdict", json_string(name_of(result.verdict()))},
    {"speedup", json_number(result.speedup(), 9)},
    {"speedup_low", json_number(known.low, 9)},
    {"speedup_high", json_number(known.high, 9)},
    {"confidence", json_number(known.confidence, 4)},
    {"baseline", result_json(result.baseline())},
    {"candidate", result_json(result.candidate())},
  });
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
