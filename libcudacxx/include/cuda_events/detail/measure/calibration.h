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
  found.no_work_threshold = std::max(idle + ((alone - idle) / 4), found.overhead); // Below that a time would be 0.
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

  // The kept calibration if it fits, else a new one. It is incomplete if none can be made.
  [[nodiscard]] CUDA_EVENTS_ABI calibration before_sampling(time_span limit, double mhz)
  {
    if (!target_.kernels)
    {
      return without_kernels(limit);
    }
    const host_timer timer;
    const std::optional<kept_calibration> kept = target_.cache.get(&context_cache::contents::calibrated);
    if (kept && fits_stream(*kept))
    {
      in_use_ = kept;
      return kept->found;
    }
    std::optional<kept_calibration> fresh = calibrate(limit - timer.elapsed());
    // Even a steady load shows beside an earlier calibration that was lower.
    if (fresh && (!kept || fresh->reading.alone < kept->reading.alone || kept->explains(fresh->reading.alone, mhz)))
    {
      fresh->mhz = mhz;
      target_.cache.update([&](context_cache::contents& contents) { contents.calibrated = fresh; });
      // It was made on other streams, and work that is waiting elsewhere can delay this one alone.
      if (fits_stream(*fresh))
      {
        in_use_ = fresh;
        return fresh->found;
      }
    }
    calibration none;
    none.no_work_threshold = kept ? kept->found.no_work_threshold : 0;
    return none;
  }

  // After the sampling, for the measured stream itself. At another clock only the load_watch can judge.
  [[nodiscard]] CUDA_EVENTS_ABI bool still_fits(double mhz)
  {
    return !in_use_ || std::abs(mhz - in_use_->mhz) > 0.02 * in_use_->mhz || fits_stream(*in_use_);
  }

  [[nodiscard]] const std::optional<kept_calibration>& in_use() const noexcept
  {
    return in_use_;
  }

  // False if even our own launches block, as with CUDA_LAUNCH_BLOCKING.
  [[nodiscard]] bool gate_works() const noexcept
  {
    return timeouts_ < 2;
  }

private:
  // One timeout may be a pause of the host.
  template <class Work>
  CUDA_EVENTS_ABI void sample_into(series& times, cudaStream_t stream, Work work)
  {
    while (gate_works())
    {
      if (const std::optional<double> time = samples_.take(stream, own_gate_timeout, work))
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

  // One short reading may meet a passing disturbance, so it takes up to five.
  [[nodiscard]] CUDA_EVENTS_ABI bool fits_stream(const kept_calibration& kept)
  {
    const auto agree = [&](const series& times, double expected) {
      return std::abs(interquartile_mean(sorted(times)) - expected) <= std::max(expected / 10, 1.1 * kept.tick);
    };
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
      if (gate_works() && agree(idles, kept.reading.idle) && agree(singles, kept.reading.alone))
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
      synchronize(first, target_.hooks);
    }
    series idles;
    series singles;
    series batches;
    constexpr std::size_t fewest_singles = 64;
    const auto has_time                  = [&] { return gate_works() && timer.elapsed() < limit; };
    // The batches go first: once two streams have had many launches, each kernel in a graph takes 0.2 us longer.
    while (batches.size() < 15 && has_time())
    {
      sample_into(batches, first, [&] { launch_graph(batch, first); });
    }
    // A launch takes one of a few paths through the GPU, of slightly different lengths, and each stream has its own
    // mix.
    const auto make_stream       = [&] { return owned_stream{create_stream(target_.ctx.handle, 0)}; };
    const owned_stream streams[] = {make_stream(), make_stream(), make_stream(), make_stream()};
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
  int timeouts_ = 0;
};

CUDA_EVENTS_END_DETAIL
