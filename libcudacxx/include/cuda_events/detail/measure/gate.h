// Holds a stream while a sample is queued, so that the GPU then runs it without waiting for the host.

#pragma once

#include <cuda_events/detail/driver/time_span.h>
#include <cuda_events/detail/sync/host_state.h>

#include <optional>
#include <thread>

CUDA_EVENTS_BEGIN_DETAIL

// Many calls block behind a held stream, so a watchdog thread opens a gate that stays closed too long.
class gate
{
public:
  gate()
      : watchdog_([this] { watch(); })
  {}

  gate(const gate&)            = delete;
  gate& operator=(const gate&) = delete;

  ~gate()
  {
    {
      const std::lock_guard<std::mutex> guard{lock_};
      ending_ = true;
    }
    changed_.notify_one();
    watchdog_.join();
  }

  // Calls `queue` with the stream held, and lets it go however that ends. False if the watchdog had to.
  template <class Queue>
  CUDA_EVENTS_ABI bool hold(cudaStream_t stream, time_span timeout, Queue queue)
  {
    const closed_scope closed{*this, timeout};
    signal_.enqueue_wait(stream);
    queue();
    const std::lock_guard<std::mutex> guard{lock_};
    return closed_at_.has_value();
  }

private:
  using clock = std::chrono::steady_clock;

  class closed_scope
  {
  public:
    closed_scope(gate& owner, time_span timeout)
        : owner_(owner)
    {
      const std::lock_guard<std::mutex> guard{owner_.lock_};
      owner_.signal_.reset();
      owner_.closed_at_ = clock::now();
      owner_.timeout_   = timeout;
    }

    closed_scope(const closed_scope&)            = delete;
    closed_scope& operator=(const closed_scope&) = delete;

    ~closed_scope()
    {
      const std::lock_guard<std::mutex> guard{owner_.lock_};
      owner_.open();
    }

  private:
    gate& owner_;
  };

  void open() noexcept
  {
    closed_at_.reset();
    signal_.signal();
  }

  // It polls, since waking it for every sample would disturb the samples.
  void watch()
  {
    std::unique_lock<std::mutex> guard{lock_};
    while (!ending_)
    {
      changed_.wait_for(guard, std::chrono::milliseconds{20});
      if (closed_at_ && time_span{clock::now() - *closed_at_} > timeout_)
      {
        open();
      }
    }
  }

  time_span timeout_{};
  host_state signal_;
  std::mutex lock_;
  std::condition_variable changed_;
  std::optional<clock::time_point> closed_at_;
  bool ending_ = false;
  std::thread watchdog_; // Last, so that it starts after the rest.
};

CUDA_EVENTS_END_DETAIL
