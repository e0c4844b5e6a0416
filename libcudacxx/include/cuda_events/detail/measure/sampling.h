// The sampling of a run: in rounds of one sample for each body, or in blocks where the bodies move the clock.

#pragma once

#include <cuda_events/detail/measure/body_runner.h>
#include <cuda_events/detail/measure/load_watch.h>
#include <cuda_events/detail/measure/sm_clock.h>
#include <cuda_events/detail/measure/stopping_rule.h>
#include <cuda_events/detail/measure/unjoined_check.h>

#include <random>

CUDA_EVENTS_BEGIN_DETAIL

class sampling
{
public:
  // `check` may be null.
  CUDA_EVENTS_ABI sampling(const measure_target& target,
                           std::vector<timed_body>& bodies,
                           body_runner& runner,
                           unjoined_check* check,
                           load_watch& load,
                           stopping_rule& rule,
                           const measure_options& options)
      : target_(target)
      , bodies_(bodies)
      , runner_(runner)
      , check_(check)
      , load_(load)
      , rule_(rule)
      , options_(options)
      , clock_(target)
  {}

  // One run without the gate, as a sample would be prepared.
  CUDA_EVENTS_ABI void warm_up(timed_body& body)
  {
    runner_.prepare(body);
    const host_timer timer;
    body.host_time = runner_.launch(body);
    wait_for_untimed(body, 1);
    body.run_time = timer.elapsed();
  }

  // Before the calibration, which must not see the clock that earlier work has left.
  CUDA_EVENTS_ABI void wait_for_rested_clock()
  {
    if (boost() || (sustained() && !clock_.knows_rested_clock()))
    {
      // An autotuner's runs follow each other at once, so long ones would reach the power limit together.
      const timed_body& first = bodies_.front();
      pacer_.start(target_.hooks.autotuning && first.run_time - first.host_time > std::chrono::microseconds{250});
    }
  }

  [[nodiscard]] CUDA_EVENTS_ABI double clock_mhz()
  {
    return clock_.now();
  }

  // Whether any body, run without a pause, lowers the clock. Interleaved bodies would then share an average clock.
  [[nodiscard]] CUDA_EVENTS_ABI bool needs_blocks()
  {
    for (std::size_t index = 0; sustained() && index < bodies_.size(); ++index)
    {
      if (settle(bodies_[index]))
      {
        return true;
      }
    }
    return false;
  }

  // Both return false if a body loses the gate on the way.
  [[nodiscard]] CUDA_EVENTS_ABI bool in_rounds(bool look_for_overflow)
  {
    std::vector<timed_body*> order = in_order();
    do
    {
      std::shuffle(order.begin(), order.end(), random_); // So that no periodic disturbance can favour a body.
      for (timed_body* body : order)
      {
        if (is_active(body->record) && !take_sample(*body, look_for_overflow))
        {
          return false;
        }
      }
      rule_.report_if_due();
    } while (!rule_.should_stop(rule_.elapsed()));
    return true;
  }

  // Each body has max_time to itself, in at least two blocks. Every other pass is reversed, so that drift cancels.
  [[nodiscard]] CUDA_EVENTS_ABI bool in_blocks(bool look_for_overflow)
  {
    const time_span length         = std::min<time_span>(span_of(options_.max_time) / 2, std::chrono::seconds{1});
    std::vector<timed_body*> order = in_order();
    int passes                     = 0;
    do
    {
      for (timed_body* body : order)
      {
        if (is_active(body->record) && !take_block(*body, length, look_for_overflow))
        {
          return false;
        }
      }
      std::reverse(order.begin(), order.end());
      ++passes;
    } while (!rule_.should_stop(passes * length, passes >= 2));
    return true;
  }

private:
  [[nodiscard]] bool boost() const noexcept
  {
    return options_.clocks == clock_state::boost;
  }

  [[nodiscard]] bool sustained() const noexcept
  {
    return options_.clocks == clock_state::sustained;
  }

  [[nodiscard]] std::vector<timed_body*> in_order() const
  {
    std::vector<timed_body*> order;
    order.reserve(bodies_.size());
    for (timed_body& body : bodies_)
    {
      order.push_back(&body);
    }
    return order;
  }

  CUDA_EVENTS_ABI void wait_for(const timed_body& body)
  {
    synchronize(target_.stream, target_.hooks);
    if (check_ != nullptr && body.record.unjoined)
    {
      check_->wait_for_context();
    }
  }

  // A long call may fall between the samples. The first two calls do not count, since they load code.
  CUDA_EVENTS_ABI void wait_for_untimed(timed_body& body, std::size_t runs)
  {
    const host_timer timer;
    wait_for(body);
    if (body.calls > 2 && !body.in_graph())
    {
      double& longest = body.record.longest_untimed_run;
      longest         = std::max(longest, static_cast<double>(timer.elapsed().count()) / static_cast<double>(runs));
    }
  }

  CUDA_EVENTS_ABI void queue_untimed(timed_body& body, std::size_t runs)
  {
    for (std::size_t run = 0; run < runs; ++run)
    {
      runner_.set_up(body);
      runner_.launch(body);
    }
  }

  // Enough runs to keep the GPU busy while the host queues a sample, and to make the pause after it insignificant.
  static std::size_t burst_size(const timed_body& body) noexcept
  {
    const time_span burst = std::chrono::milliseconds{4};
    return static_cast<std::size_t>(std::clamp(burst / std::max(body.run_time, time_span{1}), 0.0L, 500.0L));
  }

  // Among several bodies, an untimed run first fills the cache with this one's data. A body may alternate between two
  // phases, so every other sample is an odd number of runs after the last, and the rest are random.
  [[nodiscard]] std::size_t untimed_runs(const timed_body& body)
  {
    const bool shares_cache = bodies_.size() > 1 && !options_.cold_cache;
    const std::size_t least = std::max<std::size_t>(sustained() ? burst_size(body) : 0, shares_cache ? 1 : 0);
    if (least == 0 || body.graphs.size() == 1)
    {
      return least;
    }
    return least + (body.record.raw.size() % 2 == 1 ? least % 2 : random_() % 2);
  }

  // Runs the body without a pause until the clock has settled. The power limit acts in full only after most of a
  // second, and the clock then swings about its level, so it counts as settled once it reaches no new extreme.
  // Returns whether it is below that of a rested GPU.
  CUDA_EVENTS_ABI bool settle(timed_body& body)
  {
    if (body.record.is_disqualified())
    {
      return false;
    }
    series levels;
    bool settled = false;
    while (!settled && levels.size() < 12)
    {
      const series before = sorted(levels);
      levels.push_back(mean_clock_under(body, std::chrono::milliseconds{250}));
      settled = before.size() >= 3 && levels.back() >= 0.99 * before.front() && levels.back() <= 1.01 * before.back();
    }
    body.record.clock_unsettled = body.record.clock_unsettled || !settled;
    loaded_by_                  = &body;
    return clock_.is_low(levels.back());
  }

  CUDA_EVENTS_ABI double mean_clock_under(timed_body& body, time_span duration)
  {
    series readings;
    for (const host_timer timer; timer.elapsed() < duration;)
    {
      const std::size_t runs = body.run_time > time_span{} ? burst_size(body) + 1 : 1;
      const host_timer burst;
      queue_untimed(body, runs);
      wait_for(body);
      body.run_time = burst.elapsed() / runs;
      readings.push_back(clock_.now());
      rule_.report_if_due();
    }
    return mean(readings);
  }

  CUDA_EVENTS_ABI bool take_block(timed_body& body, time_span length, bool look_for_overflow)
  {
    if (loaded_by_ != &body)
    {
      settle(body);
    }
    const std::size_t before = body.record.raw.size();
    const std::size_t most   = std::min(options_.max_samples - before, (options_.max_samples / 2) + 1);
    const std::size_t least  = bodies_.size() > 1 ? fewest_pairs / 2 : 1;
    const host_timer timer;
    for (std::size_t taken = 0; taken < most && (taken < least || timer.elapsed() < length); ++taken)
    {
      if (!take_sample(body, look_for_overflow))
      {
        return false;
      }
      rule_.report_if_due();
    }
    return true;
  }

  // False if there is no time for that, or it is no use. An autotuner's max_time is shorter than one such wait.
  CUDA_EVENTS_ABI bool restore_clock()
  {
    if (!target_.hooks.autotuning)
    {
      return rule_.elapsed() < span_of(options_.max_time) && pacer_.back_off();
    }
    const host_timer timer;
    const bool restored = pacer_.back_off();
    rule_.discount(timer.elapsed());
    return restored;
  }

  // Adds one sample to the body's record. False if the body loses the gate instead.
  CUDA_EVENTS_ABI bool take_sample(timed_body& body, bool look_for_overflow)
  {
    run_record& record = body.record;
    for (const bool gated = record.gated; record.gated == gated;)
    {
      const bool began_low = boost() && clock_.is_low(clock_.now());
      const host_timer busy;
      const std::size_t untimed = untimed_runs(body);
      queue_untimed(body, untimed);
      if (untimed != 0 && !sustained())
      {
        wait_for_untimed(body, untimed);
      }
      const std::optional<double> time = runner_.sample(body, look_for_overflow);
      if (record.unjoined)
      {
        wait_for(body);
      }
      if (!time)
      {
        continue;
      }
      const double mhz = clock_.now();
      const bool slow  = (boost() || (sustained() && !record.in_blocks)) && (began_low || clock_.is_low(mhz));
      if (slow && boost() && restore_clock())
      {
        continue;
      }
      record.raw.push_back(body.in_graph() ? std::round(*time / static_cast<double>(options_.graph_runs)) : *time);
      record.clocks_mhz.push_back(mhz);
      record.slow_clock_samples += slow ? 1 : 0;
      load_.after_sample(mhz);
      pacer_.rest_after(busy.elapsed());
      return true;
    }
    return false;
  }

  const measure_target& target_;
  std::vector<timed_body>& bodies_;
  body_runner& runner_;
  unjoined_check* check_;
  load_watch& load_;
  stopping_rule& rule_;
  const measure_options& options_;
  sm_clock clock_;
  boost_pacer pacer_{clock_};
  const timed_body* loaded_by_ = nullptr; // The body for which the clock has last settled.
  std::mt19937 random_{random_seed()};
};

CUDA_EVENTS_END_DETAIL
