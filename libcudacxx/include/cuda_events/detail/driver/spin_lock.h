// A lock for sections of a few instructions, at half the cost of an uncontended mutex.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <atomic>
#include <thread>

CUDA_EVENTS_BEGIN_DETAIL

class spin_lock
{
public:
  void lock() noexcept
  {
    while (CUDA_EVENTS_UNLIKELY(held_.exchange(true, std::memory_order_acquire)))
    {
      await_release();
    }
  }

  void unlock() noexcept
  {
    held_.store(false, std::memory_order_release);
  }

private:
  CUDA_EVENTS_COLD void await_release() const noexcept
  {
    for (int spins = 0; held_.load(std::memory_order_relaxed); ++spins)
    {
      if (spins > 1000) // The holder has lost its core.
      {
        std::this_thread::yield();
      }
    }
  }

  std::atomic<bool> held_{false};
};

CUDA_EVENTS_END_DETAIL
