//! @file
//! How `measure`, `compare` and `rank` sample.

#pragma once

#include <cuda_events/any_duration.h>
#include <cuda_events/measure_progress.h>
#include <cuda_events/stream_function.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

CUDA_EVENTS_BEGIN_NAMESPACE

//! The SM clock to measure at. A GPU lowers its clock when a kernel draws more than its power limit allows.
enum class clock_state
{
  boost, //!< The clock of a rested GPU. The run waits for it, and rests between samples if it must.
  sustained, //!< The clock at which the GPU settles when the body runs without a pause. It takes seconds.
  current, //!< Whatever the clock is. The run never waits or rests for it, and never warns of it.
};

//! The options of `measure`, `compare` and `rank`. Set the fields by name: later releases may add more.
struct measure_options
{
  //! The name of the result, when it is printed and in JSON. Only named results go to `CUDA_EVENTS_RESULTS`.
  std::string name;

  //! Empties the L2 cache of the body's data before each sample, outside the timed interval.
  bool cold_cache = false;

  //! Runs before every run of the body, untimed and before the cache is emptied: for instance, to restore a sort's
  //! input. It may synchronise. Its work has ended before the body starts; unless `check_unjoined` is false, that
  //! includes its work on other streams.
  stream_function setup;

  //! The warm-up runs the body at least this often.
  std::size_t warmup_runs = 2;
  //! After its first run, the warm-up lasts at least this long, so that an idle GPU can raise its clocks.
  any_duration warmup_time = std::chrono::milliseconds{25};

  //! Sampling may stop once the confidence interval reaches no further than this fraction of the median to either side.
  double target_noise = 0.005;
  //! It may also stop once the interval reaches no further than this. By default that is how much the overhead of the
  //! events varies on this GPU, as the calibration found; no number of samples would settle a median more finely.
  std::optional<any_duration> resolution;

  //! Sampling is not taken to have converged before this many samples, or `max_samples` if that is less. A long call
  //! that recurs less often may not be seen.
  std::size_t min_samples = 64;
  //! Sampling is not taken to have converged before this much time.
  any_duration min_time = std::chrono::milliseconds{10};
  //! Sampling stops at this many samples. The runs that time a loop or the writes left in the cache count too.
  std::size_t max_samples = 100000;
  //! Sampling stops after this much time, but not before one sample, or the eight pairs that a verdict needs.
  //! The warm-up is not counted. The calibration has this long too, but at least 0.1 s, and so has the loop.
  any_duration max_time = std::chrono::seconds{2};

  //! How long the gate may block the body, beyond twice the host time that it took in the warm-up, before the sample
  //! is dropped. If that happens twice in a row, or three times in all, the run goes on without a gate.
  any_duration gate_timeout = std::chrono::milliseconds{200};

  //! The bytes that one run moves, for throughput; 0 for none.
  std::uint64_t bytes = 0;
  //! The items that one run handles, for throughput; 0 for none.
  std::uint64_t items = 0;

  //! Called between samples, about ten times a second, and at the end. See `terminal_progress`.
  std::function<void(const measure_progress&)> progress;

  //! The SM clock to measure at.
  clock_state clocks = clock_state::boost;

  //! Unless 0, captures this many runs of the body into a graph, and times launches of that graph. Times are for one
  //! run. It cannot be combined with `cold_cache` or `setup`.
  std::size_t graph_runs = 0;

  //! Whether work that the body leaves on other streams disqualifies the result. Set it to false while
  //! another stream of the context may be capturing, since the driver may invalidate that capture during the check.
  bool check_unjoined = true;

  //! What tells this case from others of the same name, such as `{{"n", "4096"}}`. It is printed, and stored in JSON.
  std::map<std::string, std::string> parameters;

  //! The floating-point operations of one run, for throughput; 0 for none.
  double flops = 0;
};

CUDA_EVENTS_END_NAMESPACE
