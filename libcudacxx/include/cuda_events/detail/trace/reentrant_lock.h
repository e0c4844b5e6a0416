// A spin lock that its holder may take again.

#pragma once

#include <cuda_events/detail/driver/spin_lock.h>

#include <pthread.h>

CUDA_EVENTS_BEGIN_DETAIL

class reentrant_lock
{
public:
  void lock() noexcept
  {
    if (!is_held_here())
    {
      lock_.lock();
      holder_.store(::pthread_self(), std::memory_order_relaxed);
    }
    ++depth_;
  }

  void unlock() noexcept
  {
    if (--depth_ == 0)
    {
      holder_.store(::pthread_t{}, std::memory_order_relaxed);
      lock_.unlock();
    }
  }

  // For the holder: whether its next unlock() releases the lock.
  [[nodiscard]] bool is_outermost() const noexcept
  {
    return depth_ == 1;
  }

private:
  [[nodiscard]] bool is_held_here() const noexcept
  {
    return holder_.load(std::memory_order_relaxed) == ::pthread_self();
  }

  spin_lock lock_;
  std::atomic<::pthread_t> holder_{};
  int depth_ = 0;
};

CUDA_EVENTS_END_DETAIL
