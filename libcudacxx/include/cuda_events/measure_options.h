//! @file
//! How `measure` and `compare` sample.

#pragma once

#include <cuda/stream>

#include <cuda_events/detail/driver/event_calls.h>
#include <cuda_events/detail/text/units.h>
#include <cuda_events/detail/driver/durations.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include <unistd.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! A length of time, set from any `std::chrono` or `cuda::std::chrono` duration.
class any_duration
{
public:
  //! The same length of time. No value overflows.
  template <class Duration, class = typename Duration::period>
  any_duration(const Duration& duration) noexcept
      : nanoseconds_(static_cast<double>(detail::to_span(duration).count()))
  {}

  //! The length in nanoseconds.
  [[nodiscard]] double nanoseconds() const noexcept
  {
    return nanoseconds_;
  }

private:
  double nanoseconds_;
};

//! Holds a copy of any function that takes a stream, as a `cuda::stream_ref` or a `cudaStream_t`; or nothing.
class stream_function
{
public:
  //! Holds nothing.
  stream_function() = default;

  //! Holds nothing.
  stream_function(std::nullptr_t) noexcept {}

  //! Holds `function`.
  template <class Function, std::enable_if_t<std::is_invocable_v<Function&, ::cuda::stream_ref>, int> = 0>
  stream_function(Function function)
      : function_(std::move(function))
  {}

  //! Holds `function`, which will be given the stream's handle.
  template <class Function,
            std::enable_if_t<std::conjunction_v<std::negation<std::is_invocable<Function&, ::cuda::stream_ref>>,
                                                std::is_invocable<Function&, ::cudaStream_t>>,
                             long> = 0>
  stream_function(Function function)
      : function_(
          [takes_handle = std::move(function)](::cuda::stream_ref stream) mutable { takes_handle(stream.get()); })
  {}

  //! Whether it holds a function.
  [[nodiscard]] explicit operator bool() const noexcept
  {
    return static_cast<bool>(function_);
  }

  //! Calls the function, if it holds one.
  void operator()(::cuda::stream_ref stream) const
  {
    if (function_)
    {
      function_(stream);
    }
  }

private:
  std::function<void(::cuda::stream_ref)> function_;
};

//! Where a run stands.
struct measure_progress
{
  std::size_t samples; //!< Taken so far; for `compare`, pairs.
  ::cuda::std::chrono::nanoseconds elapsed; //!< Host time since sampling began.
  ::cuda::std::chrono::nanoseconds median; //!< So far; for `compare`, the baseline's.
  double noise; //!< What `measure_options::target_noise` limits, so far.
  bool done; //!< True in the last call of a run.
};

//! A progress callback that keeps one line of `stderr` up to date once a run has taken half a second, and clears it at
//! the end. Where `stderr` is no terminal it prints nothing.
inline void terminal_progress(const measure_progress& progress)
{
  if (progress.elapsed < ::cuda::std::chrono::milliseconds{500} || ::isatty(STDERR_FILENO) == 0)
  {
    return;
  }
  std::string line = "\r\x1b[K";
  if (!progress.done)
  {
    line += "measuring: " + std::to_string(progress.samples) + " samples in " + detail::duration_text(progress.elapsed)
          + ", median " + detail::duration_text(progress.median) + " +/- " + detail::fixed(100 * progress.noise, 2)
          + "%";
  }
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

//! The options of `measure` and `compare`. Set the fields by name: later releases may add more.
struct measure_options
{
  //! Heads the printed and the JSON result.
  std::string name;

  //! Overwrites the L2 cache before each sample, outside the timed interval.
  bool cold_cache = false;

  //! Runs before every run of the body, untimed and before the cache is overwritten: for instance, to restore a sort's
  //! input. It may synchronise.
  stream_function setup;

  //! The warm-up runs the body at least this often.
  std::size_t warmup_runs = 2;
  //! After its first run, the warm-up lasts at least this long, so that an idle GPU can raise its clocks.
  any_duration warmup_time = std::chrono::milliseconds{25};

  //! Sampling may stop once the confidence interval reaches no further than this fraction of the median to either side.
  double target_noise = 0.005;
  //! It may also stop once the interval reaches no further than this. By default that is how far the events themselves
  //! stray on this GPU, as the calibration found; no number of samples would settle a median more finely.
  std::optional<any_duration> resolution;

  //! Sampling is not taken to have converged before this many samples, or `max_samples` if that is less.
  std::size_t min_samples = 20;
  //! Sampling is not taken to have converged before this much time.
  any_duration min_time = std::chrono::milliseconds{10};
  //! Sampling stops at this many samples.
  std::size_t max_samples = 100000;
  //! Sampling stops after this much time, but not before one sample, or the eight pairs that a verdict needs.
  //! The warm-up is not counted.
  any_duration max_time = std::chrono::seconds{2};

  //! How long the gate may block the body, beyond twice the host time that it took in the warm-up, before the run goes
  //! on without a gate.
  any_duration gate_timeout = std::chrono::milliseconds{200};

  //! The bytes that one run moves, for throughput; 0 for none.
  std::uint64_t bytes = 0;
  //! The items that one run handles, for throughput; 0 for none.
  std::uint64_t items = 0;

  //! Called between samples, about ten times a second, and at the end. See `terminal_progress`.
  std::function<void(const measure_progress&)> progress;
};

namespace detail
{
CUDA_EVENTS_BEGIN_FUNCTIONS

inline void validate(const measure_options& options)
{
  const auto require = [](bool holds, const char* cause) {
    if (!holds)
    {
      refuse(cudaErrorInvalidValue, "measure", cause);
    }
  };
  // A count this large was negative before it became unsigned.
  constexpr auto most = static_cast<std::size_t>(INT64_MAX);
  // Each test is written so that a NaN fails it.
  require(options.warmup_runs <= most, "measure_options::warmup_runs must not be negative");
  require(options.warmup_time.nanoseconds() >= 0 && options.warmup_time.nanoseconds() <= 3600e9,
          "measure_options::warmup_time must be between zero and an hour");
  require(options.target_noise >= 0 && options.target_noise < 1,
          "measure_options::target_noise must be a fraction, at least 0 and below 1");
  require(!options.resolution || options.resolution->nanoseconds() >= 0,
          "measure_options::resolution must not be negative");
  require(options.min_samples <= most, "measure_options::min_samples must not be negative");
  require(options.min_time.nanoseconds() >= 0, "measure_options::min_time must not be negative");
  require(options.max_samples > 0, "measure_options::max_samples must be at least 1");
  require(options.max_time.nanoseconds() > 0, "measure_options::max_time must be positive");
  require(options.gate_timeout.nanoseconds() > 0, "measure_options::gate_timeout must be positive");
  require(options.bytes <= most, "measure_options::bytes must not be negative");
  require(options.items <= most, "measure_options::items must not be negative");
  // Lowering a maximum alone is no mistake; raising the minimum past it is.
  const measure_options defaults{};
  require(options.min_samples <= options.max_samples || options.min_samples == defaults.min_samples,
          "measure_options::min_samples must not exceed max_samples");
  require(options.min_time.nanoseconds() <= options.max_time.nanoseconds()
            || options.min_time.nanoseconds() == defaults.min_time.nanoseconds(),
          "measure_options::min_time must not exceed max_time");
}

CUDA_EVENTS_END_FUNCTIONS
} // namespace detail

CUDA_EVENTS_END_NAMESPACE
