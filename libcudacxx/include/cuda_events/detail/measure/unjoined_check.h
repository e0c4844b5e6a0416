// Finds work on other streams that a body's time would miss: it ends after the body's stream, or starts before it.

#pragma once

#include <cuda_events/detail/measure/host_timer.h>
#include <cuda_events/detail/measure/sampler.h>
#include <cuda_events/detail/sync/deadline.h>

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
  CUDA_EVENTS_ABI unjoined_check(const measure_target& target, sampler& samples, time_span limit)
      : target_(target)
      , samples_(samples)
      , limit_(limit)
      , gate_open_(create_event(target.ctx.handle, cudaEventDefault), false)
      , work_end_(create_event(target.ctx.handle, cudaEventDefault), false)
      , stream_end_(create_event(target.ctx.handle, cudaEventDefault), false)
      , context_done_(create_event(target.ctx.handle, cudaEventDisableTiming), false)
      , context_end_(create_event(target.ctx.handle, cudaEventDefault), false)
      , follower_(create_stream(target.ctx.handle, 0))
      , usable_(static_cast<bool>(target.kernels))
  {
    // No body has run yet, so this work is someone else's, and not worth a long wait.
    usable_ = record_context() && finishes_within(control_limit());
  }

  // `prepare` runs before the gate closes, and `launch` behind it. Without a timeout, or if `launch` blocks there, it
  // runs before the gate too, which gives work on other streams a head start.
  template <class Prepare, class Launch>
  CUDA_EVENTS_ABI finding examine(cudaStream_t stream, std::optional<time_span> timeout, Prepare prepare, Launch launch)
  {
    bool gated                   = timeout.has_value();
    const time_span gate_timeout = timeout.value_or(own_gate_timeout);
    int late                     = 0;
    int timely                   = 0;
    int busy                     = 0;
    const host_timer timer;
    wait_for_context();
    while (usable_ && busy < 3)
    {
      prepare();
      const double control = control_lag(stream);
      if (control > longest_control)
      {
        ++busy;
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
          gated ? launch() : void();
          host_time = trial_timer.elapsed();
        });
      const time_span trial_time = trial_timer.elapsed();
      if (!trial)
      {
        usable_ = usable_ && gated;
        gated   = false;
      }
      else if (std::isinf(*trial))
      {
        return finding::unjoined;
      }
      else if (*trial <= control + std::max(control, 1500.0))
      {
        ++timely;
      }
      else
      {
        ++(stays_idle(stream, trial_time) ? late : busy);
      }
      if (late == 3)
      {
        return finding::unjoined;
      }
      // Two in a row, so that a body with two phases shows both.
      if (timely >= (late + busy == 0 ? 2 : 4))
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
    usable_ = record_context() && finishes_within(limit_);
  }

private:
  static constexpr double longest_control = 10e3;

  [[nodiscard]] time_span control_limit() const noexcept
  {
    return std::min<time_span>(limit_, std::chrono::milliseconds{50});
  }

  [[nodiscard]] CUDA_EVENTS_ABI double control_lag(cudaStream_t stream)
  {
    const double control = lag(stream, own_gate_timeout, control_limit(), [] {}).value_or(HUGE_VAL);
    usable_              = usable_ && std::isfinite(control); // Else every body would wait for the same long kernel.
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

  // False on drivers before CUDA 12.5, and while a stream of the context captures.
  CUDA_EVENTS_ABI bool record_context()
  {
    const relaxed_capture_scope relaxed{measuring};
    usable_ = usable_ && driver::context_record_event(target_.ctx.handle, context_done_.expose()).status == cudaSuccess;
    // With dozens of streams in use, that event completes at the right time but may be stamped long before.
    if (usable_)
    {
      wait_event(follower_.get(), context_done_.expose());
      record_event(context_end_.expose(), follower_.get());
    }
    return usable_;
  }

  [[nodiscard]] CUDA_EVENTS_ABI bool finishes_within(time_span limit) const
  {
    const relaxed_capture_scope relaxed{measuring};
    // However short the limit, the event itself needs a moment.
    const time_span longest = std::max<time_span>(limit, std::chrono::milliseconds{20});
    const auto poll         = [this] { target_.hooks.poll ? target_.hooks.poll() : void(); };
    return poll_within(limit_for(longest), [this] { return query_event(context_end_.expose()); }, poll);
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
      record_context();
    });
    synchronize(stream, target_.hooks);
    if (!held || !usable_)
    {
      wait_for_context();
      return std::nullopt;
    }
    if (!finishes_within(limit))
    {
      return HUGE_VAL;
    }
    constexpr double longest_engine_change = 20e3; // It takes about 10 us.
    return between(stream_end_, context_end_) + std::max(between(work_end_, stream_end_) - longest_engine_change, 0.0);
  }

  // Work on a stream that was not forked from the body's is not behind the gate, and runs during the body's host time.
  // So the context stays busy for longer after the gate opens if the gate holds all its streams. By chance, every such
  // trial is slower than every plain one in at most one of 12,870 checks.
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
      can_tell                         = can_tell && idle && usable_ && (busy || hold_context);
      return idle && busy ? *busy - *idle : HUGE_VAL;
    };
    double least_held = HUGE_VAL;
    double most_free  = 0;
    // A body that blocks only while the context is held waits on the host for another stream's work.
    for (int pair = 0, blocked = 0; pair < 8 && blocked < 3; ++pair)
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
      if (hold_context)
      {
        const relaxed_capture_scope relaxed{measuring};
        as_asked = driver::context_wait_event(target_.ctx.handle, gate_open_.expose()).status == cudaSuccess;
      }
      work();
      refuse_capture(stream, measuring);
      record_context();
    });
    synchronize(stream, target_.hooks);
    usable_ = usable_ && finishes_within(limit_);
    return held && as_asked && usable_ ? std::optional{between(gate_open_, context_end_)} : std::nullopt;
  }

  CUDA_EVENTS_ABI static double between(const owned_handle& first, const owned_handle& second)
  {
    return static_cast<double>(wait_elapsed(first.expose(), second.expose()).count());
  }

  const measure_target& target_;
  sampler& samples_;
  const time_span limit_;
  owned_handle gate_open_;
  owned_handle work_end_;
  owned_handle stream_end_;
  owned_handle context_done_;
  owned_handle context_end_;
  owned_stream follower_;
  bool usable_;
  std::minstd_rand random_{random_seed()};
};

CUDA_EVENTS_END_DETAIL
