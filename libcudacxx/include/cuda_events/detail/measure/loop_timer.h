// Times a plain loop of a body, as a program would run it: with no gate, and no wait between the runs.

#pragma once

#include <cuda_events/detail/measure/body_runner.h>
#include <cuda_events/detail/measure/loop_estimates.h>

#include <deque>

CUDA_EVENTS_BEGIN_DETAIL

// Events divide the loop into batches. If those disagree, from long calls or from a disturbance, a longer loop follows.
//
// With a cold cache, the GPU's time in a plain loop would be the wrong one. The loop then times only the host's calls,
// and the samples give the GPU's time. With a set-up, the body cannot run back to back at all.
class loop_timer
{
public:
  // The bodies of a run share the time.
  loop_timer(const measure_target& target,
             body_runner& runner,
             const measure_options& options,
             std::size_t bodies) noexcept
      : target_(target)
      , runner_(runner)
      , options_(options)
      , share_(1.0 / static_cast<double>(bodies))
  {}

  // After the sampling. The host may be slower for one body than for another, so such a loop gets two more tries.
  CUDA_EVENTS_ABI void time_all(std::vector<timed_body>& bodies, cudaStream_t stream)
  {
    double quickest = HUGE_VAL;
    for (int round = 0; round < (bodies.size() > 1 ? 3 : 1); ++round)
    {
      for (timed_body& body : bodies)
      {
        run_record& record            = body.record;
        std::optional<estimate>& kept = options_.cold_cache ? record.host_loop : record.loop;
        if (round == 0 ? needs_loop(body)
                       : kept && record.empty_launch > (1 + host_drift) * quickest && host_limits_loop(record))
        {
          const double before                = empty_launch_time();
          const std::optional<estimate> loop = time(body, stream);
          const double empty_launch          = std::max(before, empty_launch_time());
          quickest                           = std::min(quickest, empty_launch);
          if (loop && (round == 0 || empty_launch < record.empty_launch))
          {
            kept                = loop;
            record.empty_launch = empty_launch;
          }
        }
      }
    }
  }

  // How fast the host is at this moment; 0 if that is unknown.
  [[nodiscard]] CUDA_EVENTS_ABI double empty_launch_time() const
  {
    series times;
    while (target_.kernels && times.size() < 9)
    {
      const host_timer timer;
      target_.kernels.launch_empty(target_.side.get());
      times.push_back(static_cast<double>(timer.elapsed().count()));
    }
    synchronize(target_.side.get(), target_.hooks);
    return median(sorted(times));
  }

private:
  // Not for long runs on the GPU: the gap between those is negligible, and a loop of them could lower the clock that
  // the options ask for. The host alone is timed only if it is the limit, and its calls do not wait for the GPU.
  [[nodiscard]] bool needs_loop(const timed_body& body) const
  {
    const run_record& record   = body.record;
    const double on_gpu        = median_of(record).value;
    const bool samples_suffice = record.gated && record.gpu.complete && !body.in_graph() && on_gpu >= 200e3
                              && 2 * mean(record.host_times) <= on_gpu && period_of_long_calls(record) == 0;
    return !options_.setup && !record.is_disqualified()
        && (options_.cold_cache ? record.gated && host_limits_loop(record) : !samples_suffice);
  }

  // Nothing if the options leave too few runs or too little time. Batches without a long call would agree, and be
  // wrong.
  [[nodiscard]] CUDA_EVENTS_ABI std::optional<estimate> time(timed_body& body, cudaStream_t stream)
  {
    const run_record& record = body.record;
    const double period      = period_of_long_calls(record);
    const bool uneven        = period != 0;
    double per_run           = std::max({sampled_loop_time(record), mean(record.host_times), 1000.0});
    double limit             = options_.max_time.nanoseconds();
    double batch_size        = std::exp2(std::max(std::floor(std::log2(1e6 * std::max(share_, 0.25) / per_run)), 0.0));
    batch_size               = std::max(batch_size, std::exp2(std::ceil(std::log2(std::max(period, 1.0)))));
    std::optional<estimate> found;
    const host_timer timer;
    for (double least = std::max(std::floor(period), 1.0);; batch_size *= 4)
    {
      const auto runs_left =
        static_cast<double>(options_.max_samples - std::min(record.raw.size() + body.extra_runs, options_.max_samples));
      const double time_left = limit - static_cast<double>(timer.elapsed().count());
      const double calls     = std::floor(std::min(runs_left, time_left / per_run) / (mean_batch_count + 1));
      batch_size             = std::min(batch_size, options_.cold_cache ? calls - 1 : calls);
      if (batch_size < least)
      {
        return found;
      }
      const auto size      = static_cast<std::size_t>(batch_size);
      const series batches = options_.cold_cache ? time_calls(body, stream, size) : time_batches(body, stream, size);
      const double middle  = median(sorted(batches));
      found                = mean_of(batches);
      if (found->known.half_width() <= 0.05 * found->value)
      {
        return found;
      }
      // Without long calls, a batch that stands out was disturbed.
      found->value = uneven ? found->value : middle;
      per_run      = std::max(found->value, 1000.0);
      least        = 2 * batch_size;
      limit        = options_.max_time.nanoseconds() * (uneven ? 1 : share_ / 4);
    }
  }

  // The time of one run in each batch. An untimed batch goes first, and fills the queue and the cache.
  [[nodiscard]] CUDA_EVENTS_ABI series time_batches(timed_body& body, cudaStream_t stream, std::size_t size)
  {
    while (marks_.size() <= mean_batch_count)
    {
      marks_.emplace_back(create_event(target_.ctx.handle, cudaEventDefault), false);
    }
    for (const owned_handle& mark : marks_)
    {
      runner_.call_repeatedly(body, stream, size);
      refuse_capture(stream, measuring);
      record_event(mark.expose(), stream);
    }
    synchronize(stream, target_.hooks);
    series times;
    for (std::size_t batch = 0; batch < mean_batch_count; ++batch)
    {
      const nanoseconds elapsed = wait_elapsed(marks_[batch].expose(), marks_[batch + 1].expose());
      times.push_back(static_cast<double>(elapsed.count()) / static_cast<double>(size));
    }
    return times;
  }

  // The same for the host's time of one call. No flush is needed, since the host does not feel it.
  [[nodiscard]] CUDA_EVENTS_ABI series time_calls(timed_body& body, cudaStream_t stream, std::size_t size)
  {
    series times;
    while (times.size() <= mean_batch_count)
    {
      synchronize(stream, target_.hooks); // A full launch queue would hold up the calls.
      runner_.call(body, stream); // Not timed, since the call after a wait is a slow one.
      time_span total{};
      for (std::size_t run = 0; run < size; ++run)
      {
        total += runner_.call(body, stream);
      }
      body.extra_runs += size + 1;
      times.push_back(static_cast<double>(total.count()) / static_cast<double>(size));
    }
    synchronize(stream, target_.hooks);
    times.erase(times.begin());
    return times;
  }

  const measure_target& target_;
  body_runner& runner_;
  const measure_options& options_;
  const double share_;
  std::deque<owned_handle> marks_;
};

CUDA_EVENTS_END_DETAIL
