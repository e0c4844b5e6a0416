//! @file
//! The results of `measure` and `compare`.

#pragma once

#include <cuda_events/detail/driver/access.h>
#include <cuda_events/detail/driver/fail.h>
#include <cuda_events/detail/measure/run_record.h>
#include <cuda_events/flags.h> // Programs may rely on getting its names from here.
#include <cuda_events/measure_options.h>
#include <cuda_events/measure_status.h>

#include <optional>

CUDA_EVENTS_BEGIN_NAMESPACE

//! A confidence interval.
template <class Value>
struct interval
{
  Value low; //!< The lower end.
  Value high; //!< The upper end.
  double confidence; //!< The chance that such an interval holds the true value; low with very few samples.
};

//! The times of one body. There is always at least one sample. All times but the raw ones are corrected: the overhead
//! of the events, `excess()`, is subtracted, and none is below zero.
class measurement
{
public:
  //! The type of every time here.
  using duration = ::cuda::std::chrono::nanoseconds;

  //! The typical time: the figure to report.
  [[nodiscard]] duration median() const noexcept
  {
    return median_;
  }

  //! Where the true median lies, at 95% confidence. It covers the noise of this run, not the error of the correction.
  [[nodiscard]] interval<duration> median_interval() const noexcept
  {
    const detail::bounds known = detail::median_bounds(ascending_, detail::median_confidence);
    return {detail::to_nanoseconds(known.low), detail::to_nanoseconds(known.high), known.confidence};
  }

  //! The mean time.
  [[nodiscard]] duration mean() const noexcept
  {
    return detail::to_nanoseconds(detail::mean(ascending_));
  }

  //! The shortest time.
  [[nodiscard]] duration min() const noexcept
  {
    return detail::to_nanoseconds(ascending_.front());
  }

  //! The longest time.
  [[nodiscard]] duration max() const noexcept
  {
    return detail::to_nanoseconds(ascending_.back());
  }

  //! The time that `fraction` of the samples stay within, linear between neighbours.
  //! @throws cuda::cuda_error unless `fraction` is from 0 to 1.
  [[nodiscard]] CUDA_EVENTS_ABI duration quantile(double fraction) const
  {
    if (std::isnan(fraction) || fraction < 0 || fraction > 1)
    {
      detail::refuse(cudaErrorInvalidValue, "take a quantile", "the fraction must be from 0 to 1");
    }
    return detail::to_nanoseconds(detail::quantile(ascending_, fraction));
  }

  //! Every time, in the order taken.
  [[nodiscard]] const std::vector<duration>& samples() const noexcept
  {
    return samples_;
  }

  //! What the events read, in the order taken.
  [[nodiscard]] const std::vector<duration>& raw_samples() const noexcept
  {
    return raw_samples_;
  }

  //! The median of what the events read.
  [[nodiscard]] duration raw_median() const noexcept
  {
    return raw_median_;
  }

  //! The overhead that two events add to a kernel's time on this GPU; zero if `uncalibrated`.
  [[nodiscard]] duration excess() const noexcept
  {
    return overhead_;
  }

  //! `measure_options::bytes` over the median; nothing if either is zero.
  [[nodiscard]] std::optional<double> bytes_per_second() const noexcept
  {
    return per_second(bytes_);
  }

  //! `measure_options::items` over the median; nothing if either is zero.
  [[nodiscard]] std::optional<double> items_per_second() const noexcept
  {
    return per_second(items_);
  }

  //! Why sampling stopped.
  [[nodiscard]] stop_reason stopped_by() const noexcept
  {
    return stopped_by_;
  }

  //! The reasons to doubt this result; usually none.
  [[nodiscard]] const std::vector<measure_warning>& warnings() const noexcept
  {
    return warnings_;
  }

  //! Whether `warning` is among `warnings()`.
  [[nodiscard]] bool has(measure_warning warning) const noexcept
  {
    return std::find(warnings_.begin(), warnings_.end(), warning) != warnings_.end();
  }

  //! `measure_options::name`.
  [[nodiscard]] const std::string& name() const noexcept
  {
    return name_;
  }

  //! `measure_options::cold_cache`.
  [[nodiscard]] bool cold_cache() const noexcept
  {
    return cold_cache_;
  }

private:
  friend struct detail::access;

  measurement(const detail::run_record& run, const measure_options& options)
      : name_(options.name)
      , ascending_(detail::sorted(run.corrected()))
      , samples_(durations(run.corrected()))
      , raw_samples_(durations(run.raw))
      , warnings_(detail::warnings_of(run, options))
      , median_(detail::to_nanoseconds(detail::median(ascending_)))
      , raw_median_(detail::to_nanoseconds(detail::median(detail::sorted(run.raw))))
      , overhead_(detail::to_nanoseconds(run.gpu.overhead))
      , bytes_(options.bytes)
      , items_(options.items)
      , stopped_by_(run.reason)
      , cold_cache_(options.cold_cache)
  {}

  static std::vector<duration> durations(const detail::series& counts)
  {
    std::vector<duration> times(counts.size());
    std::transform(counts.begin(), counts.end(), times.begin(), detail::to_nanoseconds);
    return times;
  }

  [[nodiscard]] std::optional<double> per_second(std::uint64_t amount) const noexcept
  {
    if (amount == 0 || median_.count() == 0)
    {
      return std::nullopt;
    }
    return 1e9 * static_cast<double>(amount) / static_cast<double>(median_.count());
  }

  std::string name_;
  detail::series ascending_;
  std::vector<duration> samples_;
  std::vector<duration> raw_samples_;
  std::vector<measure_warning> warnings_;
  duration median_;
  duration raw_median_;
  duration overhead_;
  std::uint64_t bytes_;
  std::uint64_t items_;
  stop_reason stopped_by_;
  bool cold_cache_;
};

//! What a comparison says of the candidate.
enum class verdict
{
  indistinguishable, //!< The samples cannot tell the two apart.
  faster, //!< It is faster than the baseline.
  slower, //!< It is slower than the baseline.
};

//! Two bodies, sampled in pairs.
class comparison
{
public:
  //! The median, over the pairs, of the baseline's time over the candidate's: above 1 if the candidate is faster.
  [[nodiscard]] double speedup() const noexcept
  {
    return speedup_;
  }

  //! Where the true speed-up lies, at 99% confidence.
  [[nodiscard]] interval<double> speedup_interval() const noexcept
  {
    return {bounds_.low, bounds_.high, bounds_.confidence};
  }

  //! `faster` or `slower` only if the whole interval says so, and the pairs were enough for its confidence.
  [[nodiscard]] ::cuda_events::verdict verdict() const noexcept
  {
    if (bounds_.confidence < detail::speedup_confidence || (bounds_.low <= 1 && bounds_.high >= 1))
    {
      return ::cuda_events::verdict::indistinguishable;
    }
    return bounds_.low > 1 ? ::cuda_events::verdict::faster : ::cuda_events::verdict::slower;
  }

  //! The baseline's times.
  [[nodiscard]] const measurement& baseline() const noexcept
  {
    return baseline_;
  }

  //! The candidate's times.
  [[nodiscard]] const measurement& candidate() const noexcept
  {
    return candidate_;
  }

private:
  friend struct detail::access;

  comparison(const detail::run_record& baseline, const detail::run_record& candidate, const measure_options& options)
      : baseline_(detail::access::make<measurement>(baseline, options))
      , candidate_(detail::access::make<measurement>(candidate, options))
  {
    const detail::series speedups = detail::sorted(detail::ratios(baseline.corrected(), candidate.corrected()));
    speedup_                      = detail::median(speedups);
    bounds_                       = detail::median_bounds(speedups, detail::speedup_confidence);
  }

  measurement baseline_;
  measurement candidate_;
  double speedup_ = 1;
  detail::bounds bounds_;
};

CUDA_EVENTS_END_NAMESPACE
