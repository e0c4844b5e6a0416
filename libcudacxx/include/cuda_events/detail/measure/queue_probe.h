// Tells a body that overflows the launch queue from one that makes a blocking call.

#pragma once

#include <cuda_events/detail/driver/scopes.h>
#include <cuda_events/detail/measure/host_timer.h>

#include <condition_variable>
#include <mutex>
#include <thread>

CUDA_EVENTS_BEGIN_DETAIL

// While a launch waits for room in a stream's queue, a query of that stream blocks too. It does not while a thread
// synchronises, frees memory or copies. So this queries the stream from another thread, for as long as it lives.
class queue_probe
{
public:
  // Another thread must be able to name `stream`, so it is neither null nor the per-thread stream.
  queue_probe(context owner, cudaStream_t stream)
      : thread_([this, owner, stream] { poll(owner, stream); })
  {}

  queue_probe(const queue_probe&)            = delete;
  queue_probe& operator=(const queue_probe&) = delete;

  ~queue_probe()
  {
    static_cast<void>(longest_query());
  }

  // Ends the probing.
  [[nodiscard]] time_span longest_query() noexcept
  {
    if (thread_.joinable())
    {
      {
        const std::lock_guard<std::mutex> guard{lock_};
        ending_ = true;
      }
      changed_.notify_one();
      thread_.join();
    }
    return longest_;
  }

private:
  void poll(context owner, cudaStream_t stream) noexcept
  {
    const context_scope scope{owner, std::nothrow};
    const relaxed_capture_scope relaxed{std::nothrow};
    while (!ends_soon())
    {
      cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
      if (driver::capture_status(stream, &capture).status == cudaSuccess && capture == cudaStreamCaptureStatusNone)
      {
        const host_timer timer;
        driver::stream_query(stream);
        longest_ = std::max(longest_, timer.elapsed());
      }
    }
  }

  bool ends_soon() noexcept
  {
    std::unique_lock<std::mutex> guard{lock_};
    return changed_.wait_for(guard, std::chrono::milliseconds{2}, [this] { return ending_; });
  }

  std::mutex lock_;
  std::condition_variable changed_;
  bool ending_ = false;
  time_span longest_{};
  std::thread thread_; // Last, so that it starts after the rest.
};

CUDA_EVENTS_END_DETAIL
