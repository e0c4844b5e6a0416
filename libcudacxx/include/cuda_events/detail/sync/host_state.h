// The state of a host_event.

#pragma once

#include <cuda_events/detail/driver/event_context.h>
#include <cuda_events/detail/driver/pinned_counter.h>
#include <cuda_events/detail/sync/traced.h>

#include <condition_variable>
#include <vector>

CUDA_EVENTS_BEGIN_DETAIL

// No driver call is made under the lock: one may block until signal(), which needs that lock.
class host_state : public own_state
{
public:
  host_state()                             = default;
  host_state(const host_state&)            = delete;
  host_state& operator=(const host_state&) = delete;

  ~host_state()
  {
    signal();
    std::unique_lock<std::mutex> guard{lock_};
    changed_.wait(guard, [this] { return waiters_ == 0; });
  }

  void signal() noexcept
  {
    const std::lock_guard<std::mutex> guard{lock_};
    forget_inherited_waiters();
    done_ = true;
    ++signal_count_;
    for (pinned_counter& counter : counters_)
    {
      counter.take_step();
    }
    changed_.notify_all(); // Under the lock, since a thread that wakes may destroy the event.
  }

  void reset() noexcept
  {
    const std::lock_guard<std::mutex> guard{lock_};
    done_ = false;
  }

  [[nodiscard]] bool is_done() const noexcept
  {
    const std::lock_guard<std::mutex> guard{lock_};
    return done_;
  }

  [[nodiscard]] std::uint64_t signal_count() const noexcept
  {
    const std::lock_guard<std::mutex> guard{lock_};
    return signal_count_;
  }

  [[nodiscard]] bool has_waiters() const noexcept
  {
    const std::lock_guard<std::mutex> guard{lock_};
    return waiters_ != 0;
  }

  void sync() const
  {
    std::unique_lock<std::mutex> guard{lock_};
    forget_inherited_waiters();
    ++waiters_;
    waiting_process_ = ::getpid();
    changed_.wait(guard, [this, seen = signal_count_] { return done_ || signal_count_ != seen; });
    if (--waiters_ == 0)
    {
      changed_.notify_all(); // The destructor may be waiting for this.
    }
  }

  CUDA_EVENTS_ABI void enqueue_wait(::cuda::stream_ref stream) const
  {
    constexpr const char* operation = "make a stream wait for a host_event";
    refuse_capture(stream.get(), operation); // A replay would wait for a value that has long passed.
    const context_identity ctx = event_context_of(stream.get(), operation);

    std::unique_lock<std::mutex> guard{lock_};
    const std::uint64_t seen = signal_count_;
    if (done_)
    {
      return;
    }
    if (counter_for(ctx) == nullptr)
    {
      guard.unlock();
      pinned_counter made{ctx, operation};
      guard.lock();
      counters_.push_back(std::move(made));
    }
    if (signal_count_ == seen)
    {
      const counter_step step = counter_for(ctx)->reserve_step();
      guard.unlock();
      step.enqueue_wait(stream.get(), operation);
    }
  }

  [[nodiscard]] trace_subject subject() const noexcept
  {
    return {this, false, true};
  }

private:
  // A forked child does not have the threads that were waiting, and the condition variable would wait for them.
  void forget_inherited_waiters() const noexcept
  {
    if (waiters_ != 0 && waiting_process_ != ::getpid())
    {
      waiters_ = 0;
      new (&changed_) std::condition_variable;
    }
  }

  pinned_counter* counter_for(context_identity ctx) const noexcept
  {
    for (pinned_counter& counter : counters_)
    {
      if (counter.ctx().id == ctx.id)
      {
        return &counter;
      }
    }
    return nullptr;
  }

  mutable std::mutex lock_;
  mutable std::condition_variable changed_;
  mutable std::vector<pinned_counter> counters_; // One for each context with a stream that has waited.
  mutable std::size_t waiters_     = 0;
  mutable ::pid_t waiting_process_ = 0;
  std::uint64_t signal_count_      = 0; // Lets a waiter see a signal that reset() has already undone.
  bool done_                       = false;
};

CUDA_EVENTS_END_DETAIL
