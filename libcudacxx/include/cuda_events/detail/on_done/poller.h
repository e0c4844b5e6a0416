// The one thread that polls for on_done and when_done.

#pragma once

#include <cuda_events/detail/on_done/watch_list.h>
#include <cuda_events/detail/sync/deadline.h>
#include <cuda_events/detail/trace/after_unlock.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>

#include <pthread.h>

CUDA_EVENTS_BEGIN_DETAIL

// One polling thread, which exit or a fork ends. The next watch then starts another, so that a forked child and the
// destructor of a static can still wait. No poller is ever destroyed: in a child its thread only seems to exist.
class poller
{
public:
  // Hands the watch over. False if the thread cannot be started.
  [[nodiscard]] static bool submit(watch& arrival) noexcept
  {
    keep_loaded_after_unlock(); // Other libraries may share the thread and the handlers that this code starts.
    // Not a static's initialiser, whose guard a child could inherit locked.
    ::pthread_once(&shared().fork_handlers,
                   [] { shared().handles_forks = ::pthread_atfork(before_fork, after_fork, in_child) == 0; });
    std::unique_lock<std::mutex> guard{shared().lock};
    if (!shared().handles_forks || (shared().running == nullptr && !start()))
    {
      return false;
    }
    poller& running = *shared().running;
    running.arrivals_.push(arrival);
    running.notified_.store(true, std::memory_order_relaxed);
    guard.unlock();
    running.wake_up_.notify_one();
    return true;
  }

private:
  using clock = std::chrono::steady_clock;

  struct root
  {
    std::mutex lock; // For this, and for each poller's arrivals_ and ending_.
    poller* running                = nullptr;
    poller* latest                 = nullptr; // Keeps every poller within a leak checker's reach.
    tracer* locked_for_fork        = nullptr;
    ::pthread_once_t fork_handlers = PTHREAD_ONCE_INIT;
    bool handles_forks             = false;
  };

  // How many watches the sweep covers in a round: few while rounds are quick, and more when sleeps or slow callbacks
  // separate them. So the time of a pass depends on the number of watches, and little on what the others do.
  static std::size_t sweep_length(clock::duration last_round, bool sleeping) noexcept
  {
    const auto earned = static_cast<std::size_t>(last_round / std::chrono::microseconds{4});
    return std::clamp<std::size_t>(earned, sleeping ? 256 : 8, 1024);
  }

  explicit poller(poller* earlier) noexcept
      : earlier_(earlier)
  {}

  static root& shared() noexcept
  {
    static root instance;
    return instance;
  }

  static bool start() noexcept
  {
    std::unique_ptr<poller> made{new (std::nothrow) poller{shared().latest}};
    if (made == nullptr || std::atexit(at_exit) != 0)
    {
      return false;
    }
    // The thread inherits this mask, and so never takes a signal that was meant for the program's own threads.
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    {
      ::sigdelset(&all, fault);
    }
    ::pthread_sigmask(SIG_BLOCK, &all, &before);
    const bool started = ::pthread_create(&made->thread_, nullptr, thread_main, made.get()) == 0;
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (started)
    {
      shared().running = shared().latest = made.release();
    }
    return started;
  }

  static void* thread_main(void* self) noexcept
  {
    ::pthread_setname_np(::pthread_self(), "cuda-events");
    static_cast<poller*>(self)->run();
    return nullptr;
  }

  // Spins for a while after each arrival or finish, then sleeps between rounds, or until an arrival if nothing is
  // pending.
  void run() noexcept
  {
    clock::time_point last_change = clock::now();
    clock::time_point last_round  = last_change;
    while (true)
    {
      const clock::time_point now = clock::now();
      const time_span idle        = now - last_change;
      const bool sleeping         = idle > spin_time;
      bool changed                = watches_.poll(sweep_length(now - std::exchange(last_round, now), sleeping), now);
      if (sleeping && !changed)
      {
        sleep(idle);
      }
      if (notified_.load(std::memory_order_relaxed))
      {
        if (!take_arrivals())
        {
          return;
        }
        changed = true;
      }
      last_change = changed ? clock::now() : last_change;
    }
  }

  void sleep(time_span idle) noexcept
  {
    const auto is_notified = [this] { return notified_.load(std::memory_order_relaxed); };
    std::unique_lock<std::mutex> guard{shared().lock};
    if (watches_.empty())
    {
      wake_up_.wait(guard, is_notified);
    }
    else
    {
      wake_up_.wait_for(guard, std::chrono::duration_cast<clock::duration>(sleep_after(idle)), is_notified);
    }
  }

  // False once the thread is to end.
  bool take_arrivals() noexcept
  {
    const std::lock_guard<std::mutex> guard{shared().lock};
    notified_.store(false, std::memory_order_relaxed);
    while (watch* const arrival = arrivals_.pop())
    {
      watches_.push(*arrival);
    }
    return !ending_;
  }

  static void at_exit() noexcept
  {
    std::unique_lock<std::mutex> guard{shared().lock};
    poller* const running = shared().running;
    if (running == nullptr)
    {
      return;
    }
    running->ending_ = true;
    running->notified_.store(true, std::memory_order_relaxed);
    guard.unlock();
    running->wake_up_.notify_one();
    if (::pthread_equal(running->thread_, ::pthread_self()) == 0) // A callback may be the one that calls exit().
    {
      ::pthread_join(running->thread_, nullptr);
    }
    guard.lock();
    shared().running = nullptr;
    guard.unlock();
    running->take_arrivals();
    while (watch* const pending = running->watches_.pop())
    {
      pending->abandon();
    }
  }

  // A listener may call on_done, so the tracer's lock comes before ours, whichever fork handler runs first.
  static void before_fork() noexcept
  {
    tracer* const traces = installed_tracer();
    if (traces != nullptr)
    {
      traces->lock();
    }
    poll_lock.lock();
    shared().lock.lock();
    shared().locked_for_fork = traces;
  }

  static void after_fork() noexcept
  {
    tracer* const traces = shared().locked_for_fork;
    shared().lock.unlock();
    poll_lock.unlock();
    if (traces != nullptr)
    {
      traces->unlock();
    }
  }

  static void in_child() noexcept
  {
    shared().running = nullptr;
    after_fork();
  }

  [[maybe_unused]] poller* const earlier_;
  pthread_t thread_{};
  watch_list watches_; // The thread's own.
  watch_list arrivals_;
  std::condition_variable wake_up_;
  std::atomic<bool> notified_{false}; // Spares the spinning thread the lock.
  bool ending_ = false;
};

CUDA_EVENTS_BEGIN_FUNCTIONS

// The watch may be finished, and gone, before this returns. The polling thread runs the watch's code for a moment after
// its owner has been told of the end, or has cancelled it, so there is no safe time to unload that code.
CUDA_EVENTS_PER_LIBRARY inline void start_polling(watch& arrival)
{
  keep_loaded_after_unlock();
  if (!poller::submit(arrival))
  {
    refuse(cudaErrorOperatingSystem, "watch an event", "the system would not start the polling thread");
  }
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
