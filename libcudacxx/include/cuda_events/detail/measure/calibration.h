// Finds what two events behind a gate add to a kernel's time, and checks in every run that it still holds.
//
// An empty kernel between the events reads its own time plus that overhead. In a graph of many, with no events between
// them, it takes only its own time. The difference is the overhead. Other work on the GPU, copies too, raises the
// overhead severalfold and makes it vary.

#pragma once

#include <cuda_events/detail/measure/host_timer.h>
#include <cuda_events/detail/measure/sampler.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr int empty_batch_size = 100;

// The smallest step between different readings: 32 ns on some GPUs, and 1,024 on others.
inline double tick_of(const series& ascending) noexcept
{
  constexpr double finest   = 32;
  constexpr double coarsest = 1100;
  double tick               = coarsest;
  for (std::size_t index = 1; index < ascending.size(); ++index)
  {
    const double step = ascending[index] - ascending[index - 1];
    tick              = step > finest / 2 ? std::min(tick, step) : tick;
  }
  return tick < coarsest ? std::max(tick, finest) : finest;
}

// From what the events read around nothing and around single launches, both ascending, and around the batch. Nothing
// if the readings vary as they do on a busy GPU.
inline std::optional<kept_calibration> calibration_from(const series& idles, const series& singles, double batched)
{
  const double idle  = median(idles);
  const double alone = interquartile_mean(singles); // A median would jump between their peaks.
  const double tick  = tick_of(singles);
  // On a quiet H100 these ranges are 32 and 160 ns. They are not relative, since load raises the medians too.
  if (interquartile_range(idles) > std::max(200.0, 2 * tick)
      || interquartile_range(singles) > std::max(600.0, 2 * tick))
  {
    return std::nullopt;
  }
  const double own_time = std::max((batched - alone) / (empty_batch_size - 1), 0.0);
  const double range    = quantile(singles, 0.95) - quantile(singles, 0.05);
  calibration found;
  found.overhead          = std::round(std::max(alone - own_time, 0.0));
  found.no_work_threshold = idle + ((alone - idle) / 4);
  found.jitter            = std::max(found.jitter, std::min(range / 2, alone / 8));
  found.complete          = true;
  return kept_calibration{found, {idle, alone}, tick};
}

class calibrator
{
public:
  calibrator(const measure_target& target, sampler& samples) noexcept
      : target_(target)
      , samples_(samples)
  {}

  // The kept calibration if it fits, else a new one. If none can be made, the kept one is still the best guess, and
  // held_for() decides whether it will do.
  [[nodiscard]] CUDA_EVENTS_ABI calibration before_sampling(time_span limit)
  {
    if (!target_.kernels)
    {
      return without_kernels(limit);
    }
    const host_timer timer;
    in_use_ = target_.cache.get(&context_cache::contents::calibrated);
    if (in_use_ && spot_check([this](event_reading now) { return fits_closely(now); }))
    {
      return in_use_->found;
    }
    if (const std::optional<kept_calibration> fresh = calibrate(limit - timer.elapsed()))
    {
      in_use_ = fresh;
      misfit_ = 0;
      target_.cache.update([&](context_cache::contents& kept) { kept.calibrated = fresh; });
    }
    return in_use_ ? in_use_->found : calibration{};
  }

  // After the sampling: whether the calibration was good enough throughout for a body that takes this long. The second
  // check is looser, since the body's own load may have lowered the clock.
  [[nodiscard]] CUDA_EVENTS_ABI bool held_for(double shortest_time)
  {
    if (!in_use_)
    {
      return false;
    }
    const auto allowed = [&](double fraction) {
      return std::max(leeway(in_use_->reading.alone, fraction), shortest_time / 200);
    };
    return misfit_ <= allowed(0.1) && spot_check([&](event_reading /*now*/) { return misfit_ <= allowed(0.25); });
  }

  // Whether the calibration from before_sampling() is more than a guess.
  [[nodiscard]] bool fits() const noexcept
  {
    return in_use_ && misfit_ <= leeway(in_use_->reading.alone, 0.1);
  }

  // False if even our own launches block, as with CUDA_LAUNCH_BLOCKING.
  [[nodiscard]] bool gate_works() const noexcept
  {
    return timeouts_ < 2;
  }

private:
  [[nodiscard]] double leeway(double time, double fraction) const noexcept
  {
    return std::max(fraction * time, in_use_ ? 1.1 * in_use_->tick : 0);
  }

  [[nodiscard]] bool fits_closely(event_reading now) const noexcept
  {
    return in_use_ && fits() && std::abs(now.idle - in_use_->reading.idle) <= leeway(in_use_->reading.idle, 0.1);
  }

  // One timeout may be a pause of the host.
  template <class Work>
  CUDA_EVENTS_ABI void sample_into(series& times, cudaStream_t stream, Work work)
  {
    while (gate_works())
    {
      if (const std::optional<double> time = samples_.take(stream, std::chrono::milliseconds{200}, work))
      {
        times.push_back(*time);
        return;
      }
      ++timeouts_;
    }
  }

  CUDA_EVENTS_ABI void sample_both(series& idles, series& singles, cudaStream_t stream)
  {
    sample_into(idles, stream, [] {});
    sample_into(singles, stream, [&] { target_.kernels.launch_empty(stream); });
  }

  // Whether any of a few short readings is accepted: one alone may meet a passing disturbance. Sets misfit_.
  template <class Accept>
  CUDA_EVENTS_ABI bool spot_check(Accept accept)
  {
    const host_timer timer;
    const auto has_time = [&] { return gate_works() && timer.elapsed() < std::chrono::milliseconds{25}; };
    for (int attempt = 0; attempt == 0 || (attempt < 5 && has_time()); ++attempt)
    {
      series idles;
      series singles;
      do
      {
        sample_both(idles, singles, target_.stream);
      } while (singles.size() < 11 && has_time());
      const event_reading now{median(sorted(idles)), median(sorted(singles))};
      misfit_ = in_use_ && gate_works() ? std::abs(now.alone - in_use_->reading.alone) : HUGE_VAL;
      if (accept(now))
      {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] CUDA_EVENTS_ABI std::optional<kept_calibration> calibrate(time_span limit)
  {
    const host_timer timer;
    const owned_graph_exec batch = gate_works() ? target_.kernels.empty_batch(empty_batch_size) : nullptr;
    if (!batch)
    {
      return std::nullopt;
    }
    cudaStream_t first = target_.side.get();
    // The overhead depends on the GPU's clocks, so raise them first.
    while (timer.elapsed() < std::chrono::milliseconds{15})
    {
      target_.kernels.launch_empty(first);
      launch_graph(batch, first);
      synchronize(first);
    }
    series idles;
    series singles;
    series batches;
    constexpr std::size_t fewest_singles = 64;
    const auto has_time                  = [&] { return gate_works() && timer.elapsed() < limit; };
    // The batches go first: once a context has used several streams, each kernel in a graph takes 0.2 us longer.
    while (batches.size() < 15 && has_time())
    {
      sample_into(batches, first, [&] { launch_graph(batch, first); });
    }
    // A launch takes one of a few paths through the GPU, of slightly different lengths, and each stream has its own
    // mix.
    const auto make_stream = [&] { return ::cuda::stream::from_native_handle(create_stream(target_.ctx.handle, 0)); };
    const ::cuda::stream streams[] = {make_stream(), make_stream(), make_stream(), make_stream()};
    for (std::size_t round = 0; round < 512 && has_time(); ++round)
    {
      sample_both(idles, singles, streams[round / 16 % 4].get());
      if (singles.size() == fewest_singles && !calibration_from(sorted(idles), sorted(singles), 0))
      {
        return std::nullopt; // A busy GPU would make every call pay for a whole calibration.
      }
    }
    if (!gate_works() || singles.size() < fewest_singles)
    {
      return std::nullopt;
    }
    return calibration_from(sorted(idles), sorted(singles), median(sorted(batches)));
  }

  // A stream with no work can still be recognised.
  [[nodiscard]] CUDA_EVENTS_ABI calibration without_kernels(time_span limit)
  {
    const host_timer timer;
    series idles;
    while (idles.size() < 50 && gate_works() && timer.elapsed() < limit)
    {
      sample_into(idles, target_.stream, [] {});
    }
    calibration found;
    found.no_work_threshold = 1.2 * median(sorted(idles));
    return found;
  }

  const measure_target& target_;
  sampler& samples_;
  std::optional<kept_calibration> in_use_;
  double misfit_ = 0; // How far the latest reading of an empty kernel was from the calibration's.
  int timeouts_  = 0;
};

CUDA_EVENTS_END_DETAIL
