//! @file
//! What a `stopwatch` has measured.

#pragma once

#include <cuda_events/detail/driver/event_calls.h>
#include <cuda_events/detail/stopwatch/histogram.h>
#include <cuda_events/detail/text/json.h>
#include <cuda_events/detail/text/write.h>

#include <array>
#include <ostream>

CUDA_EVENTS_BEGIN_NAMESPACE

namespace detail
{
class ledger;
} // namespace detail

//! The GPU times of the finished regions of one label; there is at least one. All but the quantiles are exact.
class region_statistics
{
public:
  //! The label.
  [[nodiscard]] const std::string& label() const noexcept
  {
    return label_;
  }

  //! How many regions have finished.
  [[nodiscard]] std::uint64_t count() const noexcept
  {
    return times_.count();
  }

  //! The sum of their times.
  [[nodiscard]] ::cuda::std::chrono::nanoseconds total() const noexcept
  {
    return detail::nanoseconds{times_.total()};
  }

  //! The mean time.
  [[nodiscard]] ::cuda::std::chrono::nanoseconds mean() const noexcept
  {
    return detail::nanoseconds{times_.total() / static_cast<std::int64_t>(count())};
  }

  //! The shortest time.
  [[nodiscard]] ::cuda::std::chrono::nanoseconds min() const noexcept
  {
    return detail::nanoseconds{times_.quantile(0)};
  }

  //! The longest time.
  [[nodiscard]] ::cuda::std::chrono::nanoseconds max() const noexcept
  {
    return detail::nanoseconds{times_.quantile(1)};
  }

  //! As `quantile(0.5)`.
  [[nodiscard]] ::cuda::std::chrono::nanoseconds median() const noexcept
  {
    return detail::nanoseconds{times_.quantile(0.5)};
  }

  //! The shortest time that at least `share` of the regions stayed within, with an error of at most 1/64 of it.
  //! @throws cuda::cuda_error unless `share` is from 0 to 1.
  [[nodiscard]] CUDA_EVENTS_ABI ::cuda::std::chrono::nanoseconds quantile(double share) const
  {
    if (std::isnan(share) || share < 0 || share > 1)
    {
      detail::refuse(cudaErrorInvalidValue, "take a quantile", "the share must be from 0 to 1");
    }
    return detail::nanoseconds{times_.quantile(share)};
  }

private:
  friend class detail::ledger;

  region_statistics(std::string label, detail::log_histogram times) noexcept
      : label_(std::move(label))
      , times_(std::move(times))
  {}

  std::string label_;
  detail::log_histogram times_;
};

//! A stopwatch's results at one moment. Each region is in exactly one of its statistics or counts.
struct stopwatch_report
{
  std::vector<region_statistics> regions{}; //!< For each label with a finished region, the greatest total first.
  std::size_t pending            = 0; //!< Regions that are open, or that the GPU has not finished.
  std::uint64_t over_max_labels  = 0; //!< Regions not timed, because their label was one too many.
  std::uint64_t over_max_pending = 0; //!< Regions not timed, because too many were pending.
  std::uint64_t captured         = 0; //!< Regions not timed, because their stream was capturing a graph.
  std::uint64_t failed           = 0; //!< Regions whose work failed, whose device was reset, or that left their thread.

  //! The statistics of that label, or null if none of its regions has finished.
  [[nodiscard]] const region_statistics* find(std::string_view label) const& noexcept
  {
    const auto found = std::find_if(
      regions.begin(), regions.end(), [&](const region_statistics& each) { return each.label() == label; });
    return found != regions.end() ? &*found : nullptr;
  }

  //! A pointer into a temporary report would dangle.
  const region_statistics* find(std::string_view label) const&& = delete;
};

namespace detail
{
struct named_count
{
  const char* key;
  const char* words;
  std::uint64_t value;
};

inline std::array<named_count, 5> counts_of(const stopwatch_report& report) noexcept
{
  return {{{"pending", "still pending", report.pending},
           {"over_max_labels", "not timed, over max_labels", report.over_max_labels},
           {"over_max_pending", "not timed, over max_pending", report.over_max_pending},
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

CUDA_EVENTS_END_FUNCTIONS
} // namespace detail

CUDA_EVENTS_BEGIN_FUNCTIONS

//! Prints a table for people, and a line for each count that is not zero.
inline std::ostream& operator<<(std::ostream& out, const stopwatch_report& report)
{
  const auto shown = [](const region_statistics& each) {
    const std::string quoted = detail::json_string(each.label()); // So that no label breaks the line.
    return quoted.substr(1, quoted.size() - 2);
  };
  std::size_t width = 6;
  for (const region_statistics& each : report.regions)
  {
    width = std::max(width, shown(each).size());
  }
  constexpr std::size_t cell = 10;
  std::string text           = detail::pad_right("region", width) + detail::pad_left("count", cell + 1);
  for (const char* column : detail::time_columns)
  {
    text += detail::pad_left(column, cell);
  }
  for (const region_statistics& each : report.regions)
  {
    text += '\n' + detail::pad_right(shown(each), width + 1) + detail::pad_left(std::to_string(each.count()), cell);
    for (const detail::nanoseconds time : detail::times_of(each))
    {
      text += ' ' + detail::pad_left(detail::duration_text(time), cell - 1);
    }
  }
  for (const detail::named_count& count : detail::counts_of(report))
  {
    text += count.value != 0 ? '\n' + std::to_string(count.value) + ' ' + count.words : std::string{};
  }
  return out << text + '\n';
}

//! Writes the report as one JSON object with a `version`, and times in whole nanoseconds.
inline void write_json(std::ostream& out, const stopwatch_report& report)
{
  detail::json_fields fields{{"version", "1"}};
  for (const detail::named_count& count : detail::counts_of(report))
  {
    fields.emplace_back(count.key, std::to_string(count.value));
  }
  std::string regions;
  for (const region_statistics& each : report.regions)
  {
    regions.append(regions.empty() ? "\n" : ",\n").append(detail::region_json(each));
  }
  fields.emplace_back("regions", '[' + regions + ']');
  detail::write_text(out, detail::json_object(fields) + '\n');
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_NAMESPACE
