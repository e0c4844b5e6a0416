// A stopwatch's report as a table and as JSON.

#pragma once

#include <cuda_events/detail/text/json.h>
#include <cuda_events/stopwatch_statistics.h>

#include <array>

CUDA_EVENTS_BEGIN_DETAIL

struct named_count
{
  const char* key;
  const char* words;
  std::uint64_t value;
};

inline std::array<named_count, 6> counts_of(const stopwatch_report& report) noexcept
{
  return {
    {{"pending", "still pending", report.pending},
     {"over_max_labels", "not timed, over max_labels", report.over_max_labels},
     {"over_max_pending", "not timed, over max_pending", report.over_max_pending},
     {"over_max_pending_per_stream", "not timed, over max_pending_per_stream", report.over_max_pending_per_stream},
     {"captured", "not timed, in a stream capture", report.captured},
     {"failed", "failed", report.failed}}};
}

inline constexpr std::array<const char*, 7> time_columns = {"total", "mean", "min", "median", "p90", "p99", "max"};

CUDA_EVENTS_BEGIN_FUNCTIONS

inline std::array<nanoseconds, time_columns.size()> times_of(const region_statistics& each)
{
  return {each.total(), each.mean(), each.min(), each.median(), each.quantile(0.9), each.quantile(0.99), each.max()};
}

inline std::string region_json(const region_statistics& each)
{
  json_fields fields{{"label", json_string(each.label())}, {"count", std::to_string(each.count())}};
  const auto times = times_of(each);
  for (std::size_t column = 0; column < times.size(); ++column)
  {
    fields.emplace_back(std::string{time_columns[column]} + "_ns", std::to_string(times[column].count()));
  }
  return json_object(fields);
}

inline std::string report_json(const stopwatch_report& report)
{
  json_fields fields{{"version", "1"}};
  for (const named_count& count : counts_of(report))
  {
    fields.emplace_back(count.key, std::to_string(count.value));
  }
  std::string regions;
  for (const region_statistics& each : report.regions)
  {
    regions.append(regions.empty() ? "\n" : ",\n").append(region_json(each));
  }
  fields.emplace_back("regions", '[' + regions + ']');
  return json_object(fields) + '\n';
}

inline std::string report_table(const stopwatch_report& report)
{
  std::size_t width = 6;
  for (const region_statistics& each : report.regions)
  {
    width = std::max(width, escaped(shortened(each.label())).size());
  }
  constexpr std::size_t cell = 10;
  std::string text           = pad_right("region", width) + pad_left("count", cell + 1);
  for (const char* column : time_columns)
  {
    text += pad_left(column, cell);
  }
  for (const region_statistics& each : report.regions)
  {
    text +=
      '\n' + pad_right(escaped(shortened(each.label())), width + 1) + pad_left(std::to_string(each.count()), cell);
    for (const nanoseconds time : times_of(each))
    {
      text += ' ' + pad_left(duration_text(time), cell - 1);
    }
  }
  for (const named_count& count : counts_of(report))
  {
    text += count.value != 0 ? '\n' + std::to_string(count.value) + ' ' + count.words : std::string{};
  }
  return text + '\n';
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
