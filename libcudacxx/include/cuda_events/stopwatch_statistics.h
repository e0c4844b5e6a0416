//! @file
//! The statistics that a `stopwatch` reports.

#pragma once

#include <cuda_events/detail/driver/fail.h>
#include <cuda_events/detail/driver/nanoseconds.h>
#include <cuda_events/detail/stopwatch/histogram.h>

#include <string>
#include <string_view>

CUDA_EVENTS_BEGIN_DETAIL
class region_totals;
CUDA_EVENTS_END_DETAIL

CUDA_EVENTS_BEGIN_NAMESPACE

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
  friend class detail::region_totals;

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
  std::uint64_t over_max_labels  = 0; //!< Regions not timed, because there were `max_labels` other labels.
  std::uint64_t over_max_pending = 0; //!< Regions not timed, because too many were pending.
  std::uint64_t captured         = 0; //!< Regions not timed, because their stream was capturing a graph.
  std::uint64_t failed           = 0; //!< Regions lost to failed work or a reset, or ended on the wrong thread.
  //! Regions not timed, because too many were pending on their own stream.
  std::uint64_t over_max_pending_per_stream = 0;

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

CUDA_EVENTS_END_NAMESPACE
