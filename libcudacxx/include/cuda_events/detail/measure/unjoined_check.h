// Finds work on other streams that a body's time would miss: it ends after the body's stream, or starts before it.

#pragma once

#include <cuda_events/detail/measure/host_timer.h>
#include <cuda_events/detail/measure/sampler.h>
#include <cuda_events/detail/measure/whole_context.h>

#include <random>

CUDA_EVENTS_BEGIN_DETAIL

// An event that is recorded for the whole context completes a constant moment after one on the stream, unless other
// work is left. That work may be another thread's, so a trial counts only between controls without the body.
class unjoined_check
{
public:
  enum class finding
  {
    joined,
    unjoined,
    unknown
  };

  // No wait lasts longer than `limit`.
  CUDA_EVENTS_ABI
  unjoined_check(const measure_target& target, sampler& samples, whole_context& all_streams, time_span limit)
      : target_(target)
      , samples_(samples)
      , context_(all_streams)
      , limit_(limit)
      , gate_open_(create_event(target.ctx.handle, cudaEventDefault), false)
      , work_end_(create_event(target.ctx.handle, cudaEventDefault), false)
      , stream_end_(create_event(target.ctx.handle, cudaEventDefault), false)
  {
    // No body has run yet, so this work is someone else's, and not worth a long wait.
    context_.wait(control_limit());
  }

  // `prepare` runs before the gate closes, and `launch` behind it. If `launch` blocks there, it runs before the gate
  // too, which gives work on other streams a head start.
  template <class Prepare, class Launch>
  CUDA_EVENTS_ABI finding examine(cudaStream_t stream, time_span gate_timeout, Prepare prepare, Launch launch)
  {
    bool gated = true;
    tally count;
    const host_timer timer;
    wait_for_context();
    while (target_.kernels && context_.usable() && count.busy < 3)
    {
      prepare();
      const double control = control_lag(stream);
      if (control > longest_control)
      {
        ++count.busy;
        continue;
      }
      const host_timer trial_timer;
      if (!gated)
      {
        launch();
      }
      time_span host_time{};
      const std::optional<double> trial =
        lag(stream, gated ? gate_timeout : own_gate_timeout, limit_ - timer.elapsed(), [&] {
          if (gated)
          {
            launch();
          }
          host_time = trial_timer.elapsed();
        });
      const time_span trial_time = trial_timer.elapsed();
      if (!trial && !std::exchange(gated, false))
      {
        context_.give_up();
      }
      else if (trial && std::isinf(*trial))
      {
        return finding::unjoined;
      }
      else if (trial && *trial <= control + std::max(control, count.least_lag()))
      {
        ++count.timely;
        ++count.timely_in_a_row;
        count.timely_time += trial_time;
      }
      else if (trial)
      {
        ++(stays_idle(stream, trial_time) ? count.late : count.busy);
        count.timely_in_a_row = 0;
        count.timely_time     = {};
      }
      if (count.late == 3)
      {
        return finding::unjoined;
      }
      if (count.is_clean())
      {
        // A head start is no longer than the host time, which may be negligible.
        const bool matters = gated && 200 * host_time > trial_time;
        return matters ? look_for_head_start(stream, gate_timeout, trial_time, prepare, launch) : finding::joined;
      }
    }
    return finding::unknown;
  }

  // Lets work that a body has left behind finish, so that it does not disturb the next sample.
  CUDA_EVENTS_ABI void wait_for_context()
  {
    context_.wait(limit_);
  }

private:
  static constexpr double longest_control = 10e3;

  struct tally
  {
    int late            = 0;
    int busy            = 0;
    int timely          = 0;
    int timely_in_a_row = 0;
    time_span timely_time{}; // Of those in a row.

    // The many later trials are for a body that only sometimes leaves work, and must not add up to a false alarm.
    [[nodiscard]] double least_lag() const noexcept
    {
      return timely < 4 ? 1500 : longest_control;
    }

    // At least two trials, so that a body with two phases shows both, and up to 16 where they are cheap or one was
    // late.
    [[nodiscard]] bool is_clean() const noexcept
    {
      const time_span patience = std::chrono::milliseconds{late == 0 ? 1 : 100};
      return timely_in_a_row >= 16 || (timely_in_a_row >= (late + busy == 0 ? 2 : 4) && timely_time >= patience);
    }
  };

  [[nodiscard]] time_span control_limit() const noexcept
  {
    return std::min<time_span>(limit_, std::chrono::milliseconds{50});
  }

  [[nodiscard]] CUDA_EVENTS_ABI double control_lag(cudaStream_t stream)
  {
    const double control = lag(stream, own_gate_timeout, control_limit(), [] {}).value_or(HUGE_VAL);
    if (std::isinf(control))
    {
      context_.give_up(); // Else every body would wait for the same long kernel.
    }
    return control;
  }

  // A late trial ends when the other work does, so one control would fall into the pause of another thread's loop. This
  // watches for longer than the trial took, and for a random time, so as not to fall into step with that loop.
  [[nodiscard]] CUDA_EVENTS_ABI bool stays_idle(cudaStream_t stream, time_span trial)
  {
    const time_span longest = std::min(trial + std::chrono::microseconds{10'000 + (random_() % 20'000)}, limit_ / 4);
    for (const host_timer timer; timer.elapsed() < longest;)
    {
      if (control_lag(stream) > longest_control)
      {
        return false;
      }
    }
    return true;
  }

  // How much later than the stream the context finishes: infinite if not within `limit`, and nothing if it cannot be
  // told. An empty kernel makes that the same whether the work ends in a kernel or a copy. It queues behind unjoined
  // work that fills the GPU, so its own delay counts too.
  template <class Work>
  CUDA_EVENTS_ABI std::optional<double> lag(cudaStream_t stream, time_span gate_timeout, time_span limit, Work work)
  {
    const bool held = samples_.hold(stream, gate_timeout, [&] {
      work();
      refuse_capture(stream, measuring);
      record_event(work_end_.expose(), stream);
      target_.kernels.launch_empty(stream);
      record_event(stream_end_.expose(), stream);
      context_.record();
    });
    synchronize(stream, target_.hooks);
    if (!held || !context_.usable())
    {
      wait_for_context();
      return std::nullopt;
    }
    if (!context_.finishes_within(limit))
    {
      return HUGE_VAL;
    }
    constexpr double longest_engine_change = 20e3; // It takes about 10 us.
    return between(stream_end_, context_.end())
         + std::max(between(work_end_, stream_end_) - longest_engine_change, 0.0);
  }

  // Work on a stream that was not forked from the body's is not behind the gate, and runs during the body's host time.
  // So the context stays busy for longer after the gate opens if the gate holds all its streams. By chance, every such
  // trial is slower than every plain one in at most one of 12,870 checks. Holding the context can itself
  // delay a copy by some microseconds, so a small difference has to last for four times as many trials.
  template <class Prepare, class Launch>
  CUDA_EVENTS_ABI finding
  look_for_head_start(cudaStream_t stream, time_span timeout, time_span run_time, Prepare prepare, Launch launch)
  {
    const time_span pause =
      std::clamp<time_span>(run_time / 4, std::chrono::microseconds{100}, std::chrono::milliseconds{5});
    bool can_tell = true;
    // Each has a control of its own, so that other work in one control cannot bias them all.
    const auto trial = [&](bool hold_context) {
      prepare();
      const std::optional<double> idle = busy_time(stream, own_gate_timeout, hold_context, [] {});
      const auto work                  = [&] {
        launch();
        std::this_thread::sleep_for(std::chrono::duration_cast<std::chrono::nanoseconds>(pause));
      };
      const std::optional<double> busy = idle ? busy_time(stream, timeout + pause, hold_context, work) : std::nullopt;
      can_tell                         = can_tell && idle && context_.usable() && (busy || hold_context);
      return idle && busy ? *busy - *idle : HUGE_VAL;
    };
    double least_held = HUGE_VAL;
    double most_free  = 0;
    // A body that blocks only while the context is held waits on the host for another stream's work.
    for (int pair = 0, blocked = 0; pair < (least_held - most_free < 20e3 ? 32 : 8) && blocked < 3; ++pair)
    {
      const bool held_first = random_() % 2 == 0; // A body may have phases.
      const double first    = trial(held_first);
      const double second   = trial(!held_first);
      const double held     = held_first ? first : second;
      blocked += std::isinf(held) ? 1 : 0;
      least_held = std::min(least_held, held);
      most_free  = std::max(most_free, held_first ? second : first);
      if (!can_tell || least_held <= (1.03 * most_free) + 4000)
      {
        return can_tell ? finding::joined : finding::unknown;
      }
    }
    return stays_idle(stream, run_time) ? finding::unjoined : finding::unknown;
  }

  // From the opening of the gate until the context is idle; nothing if the work blocked, or the driver cannot tell.
  template <class Work>
  CUDA_EVENTS_ABI std::optional<double> busy_time(cudaStream_t stream, time_span timeout, bool hold_context, Work work)
  {
    bool as_asked   = true;
    const bool held = samples_.hold(stream, timeout, [&] {
      record_event(gate_open_.expose(), stream);
      as_asked = !hold_context || context_.hold_until(gate_open_);
      work();
      refuse_capture(stream, measuring);
      context_.record();
    });
    synchronize(stream, target_.hooks);
    if (context_.usable() && !context_.finishes_within(limit_))
    {
      context_.give_up();
    }
    return held && as_asked && context_.usable() ? std::optional{between(gate_open_, context_.end())} : std::nullopt;
  }

  CUDA_EVENTS_ABI static double between(const owned_handle& first, const owned_handle& second)
  {
    return static_cast<double>(wait_elapsed(first.expose(), second.expose()).count());
  }

  const measure_target& target_;
  sampler& samples_;
  whole_context& context_;
  const time_span limit_;
  owned_handle gate_open_;
  owned_handle work_end_;
  owned_handle stream_end_;
  std::minstd_rand random_{random_seed()};
};

CUDA_EVENTS_END_DETAIL
