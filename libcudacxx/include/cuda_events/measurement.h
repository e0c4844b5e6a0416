//! @file
//! The results of `measure` and `compare`.

#pragma once

#include <cuda_events/detail/driver/access.h>
#include <cuda_events/detail/driver/fail.h>
#include <cuda_events/detail/measure/loop_estimates.h>
#include <cuda_events/detail/measure/run_id.h>
#include <cuda_events/detail/measure/warnings.h>
#include <cuda_events/measure_environment.h>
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
//! of the events, `excess()`, is subtracted, and none is below zero. With `measure_options::graph_runs`, every time is
//! the share of one run.
class measurement
{
public:
  //! The type of every time here.
  using duration = ::cuda::std::chrono::nanoseconds;

  //! The typical time on the GPU. With `measure_warning::uneven_calls`, `mean()` says more.
  [[nodiscard]] duration median() const noexcept
  {
    return median_;
  }

  //! What one run costs in a steady loop on the stream, outside any graph. It includes long calls, the gaps between
  //! runs, and the host's time where the GPU has to wait for it, but not `measure_options::setup`.
  [[nodiscard]] duration loop_time() const noexcept
  {
    return loop_time_;
  }

  //! Where the true median lies, at 95% confidence. It covers the noise of this run, not the error of the correction.
  [[nodiscard]] interval<duration> median_interval() const noexcept
  {
    return {detail::to_nanoseconds(bounds_.low), detail::to_nanoseconds(bounds_.high), bounds_.confidence};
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

  //! `measure_options::bytes` over the median, or over the mean of uneven calls; nothing if either is zero.
  [[nodiscard]] std::optional<double> bytes_per_second() const noexcept
  {
    return per_second(static_cast<double>(bytes_));
  }

  //! `measure_options::items` over the median, or over the mean of uneven calls; nothing if either is zero.
  [[nodiscard]] std::optional<double> items_per_second() const noexcept
  {
    return per_second(static_cast<double>(items_));
  }

  //! `measure_options::flops` over the median, or over the mean of uneven calls; nothing if either is zero.
  [[nodiscard]] std::optional<double> flops_per_second() const noexcept
  {
    return per_second(flops_);
  }

  //! Whether the cache served `measure_options::bytes`, or a part of them: it was warm and they are at most twice its
  //! size, as when a kernel reads and writes the same data, or the memory could not have moved them so fast.
  [[nodiscard]] bool from_cache() const noexcept
  {
    const auto bytes = static_cast<double>(bytes_);
    return bytes_ != 0 && ((!cold_cache_ && bytes <= 2 * environment_.cache_bytes) || share_of_peak() > 1);
  }

  //! With a cold cache, about how long the memory needs for the writes that a run leaves in the cache. That is not part
  //! of `median()`. It is zero if it is negligible, or was not measured.
  [[nodiscard]] duration write_back_time() const noexcept
  {
    return write_back_;
  }

  //! The share of the peak bandwidth of the GPU's memory that the body uses, over `median()` and `write_back_time()`
  //! together; nothing if the bytes or the peak are unknown, or the data came `from_cache()`.
  [[nodiscard]] std::optional<double> fraction_of_peak_bandwidth() const noexcept
  {
    return share_of_peak() > 0 && !from_cache() ? std::optional{share_of_peak()} : std::nullopt;
  }

  //! The median time that one call of the body took on the host, outside any graph, or the mean if long calls recur. If
  //! it exceeds `median()`, the body is launch-bound: in a loop, the GPU would wait for the host. With `cold_cache`
  //! and no `setup`, the calls of a launch-bound body are timed again in a loop, and this is their time there.
  [[nodiscard]] duration host_time() const noexcept
  {
    return host_time_;
  }

  //! The host's time to launch an empty kernel while `loop_time()` was measured, which shows how fast the host was;
  //! zero if the driver could not load that kernel.
  [[nodiscard]] duration empty_launch_time() const noexcept
  {
    return empty_launch_;
  }

  //! The median SM clock during the samples; 0 if the driver could not load the kernel that reads it.
  [[nodiscard]] double sm_clock_mhz() const noexcept
  {
    return sm_clock_mhz_;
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

  //! Whether a warning says that these are not the times of all the body's work: `no_work`, `failed_launch` or
  //! `unjoined_work`.
  [[nodiscard]] bool disqualified() const noexcept
  {
    return disqualified_;
  }

  //! The error behind `measure_warning::failed_launch`; otherwise `cudaSuccess`.
  [[nodiscard]] ::cudaError_t launch_error() const noexcept
  {
    return failure_.status;
  }

  //! The name of that error, such as "cudaErrorInvalidValue"; otherwise empty.
  [[nodiscard]] const std::string& launch_error_name() const noexcept
  {
    return failure_.name;
  }

  //! Whether a check for unjoined work could not tell, because the driver is older than CUDA 12.5 or other work was
  //! running.
  [[nodiscard]] bool unjoined_check_skipped() const noexcept
  {
    return unjoined_check_skipped_;
  }

  //! The GPU, the driver and the version of this library.
  [[nodiscard]] const measure_environment& environment() const noexcept
  {
    return environment_;
  }

  //! A random id that the results of one process share. A forked child has its own.
  [[nodiscard]] const std::string& run_id() const noexcept
  {
    return run_id_;
  }

  //! `measure_options::parameters`.
  [[nodiscard]] const std::map<std::string, std::string>& parameters() const noexcept
  {
    return parameters_;
  }

  //! `measure_options::clocks`.
  [[nodiscard]] clock_state clocks() const noexcept
  {
    return clocks_;
  }

  //! `measure_options::graph_runs`.
  [[nodiscard]] std::size_t graph_runs() const noexcept
  {
    return graph_runs_;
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

  //! Whether `measure_options::setup` was set.
  [[nodiscard]] bool has_setup() const noexcept
  {
    return has_setup_;
  }

private:
  friend struct detail::access;

  measurement(const detail::run_record& run, const measure_options& options)
      : name_(options.name)
      , ascending_(detail::sorted(run.corrected()))
      , samples_(durations(run.corrected()))
      , raw_samples_(durations(run.raw))
      , warnings_(detail::warnings_of(run, options))
      , parameters_(options.parameters)
      , environment_(run.environment)
      , run_id_(detail::current_run_id())
      , failure_(run.failure)
      , bounds_(detail::median_of(run).known)
      , median_(detail::to_nanoseconds(detail::median(ascending_)))
      , raw_median_(detail::to_nanoseconds(detail::median(detail::sorted(run.raw))))
      , overhead_(detail::to_nanoseconds(run.gpu.overhead))
      , host_time_(detail::to_nanoseconds(detail::host_time_of(run)))
      , loop_time_(detail::to_nanoseconds(detail::loop_of(run).value))
      , empty_launch_(detail::to_nanoseconds(run.empty_launch))
      , write_back_(detail::to_nanoseconds(run.write_back))
      , sm_clock_mhz_(std::round(detail::median(detail::sorted(run.clocks_mhz))))
      , graph_runs_(options.graph_runs)
      , bytes_(options.bytes)
      , items_(options.items)
      , flops_(options.flops)
      , stopped_by_(run.reason)
      , clocks_(options.clocks)
      , cold_cache_(options.cold_cache)
      , has_setup_(static_cast<bool>(options.setup))
      , disqualified_(run.is_disqualified())
      , unjoined_check_skipped_(run.unjoined_check_skipped)
  {}

  static std::vector<duration> durations(const detail::series& counts)
  {
    std::vector<duration> times(counts.size());
    std::transform(counts.begin(), counts.end(), times.begin(), detail::to_nanoseconds);
    return times;
  }

  [[nodiscard]] std::optional<double> per_second(double amount) const noexcept
  {
    if (amount == 0 || median_.count() == 0)
    {
      return std::nullopt;
    }
    return 1e9 * amount / static_cast<double>(detail::typical_time(*this).count());
  }

  // 0 if it is unknown.
  [[nodiscard]] double share_of_peak() const noexcept
  {
    const double most = environment_.peak_bytes_per_second
                      * static_cast<double>((detail::typical_time(*this) + write_back_).count()) / 1e9;
    return most > 0 ? static_cast<double>(bytes_) / most : 0;
  }

  std::string name_;
  detail::series ascending_;
  std::vector<duration> samples_;
  std::vector<duration> raw_samples_;
  std::vector<measure_warning> warnings_;
  std::map<std::string, std::string> parameters_;
  measure_environment environment_;
  std::string run_id_;
  detail::launch_failure failure_;
  detail::bounds bounds_;
  duration median_;
  duration raw_median_;
  duration overhead_;
  duration host_time_;
  duration loop_time_;
  duration empty_launch_;
  duration write_back_;
  double sm_clock_mhz_;
  std::size_t graph_runs_;
  std::uint64_t bytes_;
  std::uint64_t items_;
  double flops_;
  stop_reason stopped_by_;
  clock_state clocks_;
  bool cold_cache_;
  bool has_setup_;
  bool disqualified_;
  bool unjoined_check_skipped_;
};

//! What a comparison says of the candidate.
enum class verdict
{
  indistinguishable, //!< The samples cannot tell the two apart, or a body is disqualified.
  faster, //!< It is faster than the baseline.
  slower, //!< It is slower than the baseline.
};

//! Two bodies, sampled in pairs.
class comparison
{
public:
  //! The median, over the pairs, of the baseline's GPU time over the candidate's: above 1 if the candidate is faster.
  //! The mean stands for a body with uneven calls. It is 1, with no confidence, if either body is disqualified.
  [[nodiscard]] double speedup() const noexcept
  {
    return on_gpu_.value;
  }

  //! Where the true speed-up lies, at 99% confidence.
  [[nodiscard]] interval<double> speedup_interval() const noexcept
  {
    return {on_gpu_.known.low, on_gpu_.known.high, on_gpu_.known.confidence};
  }

  //! For the time on the GPU: `faster` or `slower` only if the whole interval says so, and the pairs were enough for
  //! its confidence.
  [[nodiscard]] ::cuda_events::verdict verdict() const noexcept
  {
    return verdict_of(on_gpu_.known);
  }

  //! The baseline's `loop_time()` over the candidate's, or `speedup()` if the GPU sets the pace of both loops and the
  //! two ratios agree. It is 1 if either body is disqualified.
  [[nodiscard]] double loop_speedup() const noexcept
  {
    return in_loop_.value;
  }

  //! The verdict for a loop of each body. A host's speed wanders, so a difference in host time must exceed about 20%.
  [[nodiscard]] ::cuda_events::verdict loop_verdict() const noexcept
  {
    return verdict_of(in_loop_.known);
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
    if (!baseline_.disqualified() && !candidate_.disqualified())
    {
      on_gpu_  = detail::speedup_of(baseline, candidate);
      in_loop_ = detail::loop_speedup_of(baseline, candidate);
    }
  }

  static ::cuda_events::verdict verdict_of(detail::bounds speedup) noexcept
  {
    if (speedup.confidence < detail::speedup_confidence || (speedup.low <= 1 && speedup.high >= 1))
    {
      return ::cuda_events::verdict::indistinguishable;
    }
    return speedup.low > 1 ? ::cuda_events::verdict::faster : ::cuda_events::verdict::slower;
  }

  measurement baseline_;
  measurement candidate_;
  detail::estimate on_gpu_{1, {1, 1, 0}};
  detail::estimate in_loop_{1, {1, 1, 0}};
};

CUDA_EVENTS_END_NAMESPACE
