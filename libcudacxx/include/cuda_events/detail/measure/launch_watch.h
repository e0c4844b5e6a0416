// Notices launches that CUDA rejects. They report an error only to the body, which seldom looks.

#pragma once

#include <cuda_events/detail/driver/causes.h>
#include <cuda_events/detail/measure/run_record.h>

#include <cstdlib>
#include <string_view>
#include <thread>

CUDA_EVENTS_BEGIN_DETAIL

// Weak references, so that a program without the CUDA runtime still links: it has no last error to look at. Unlike a
// weak declaration, they leave the program's own references to these functions strong.
static cudaError_t weak_peek_error() __attribute__((weakref("cudaPeekAtLastError")));
static cudaError_t weak_take_error() __attribute__((weakref("cudaGetLastError")));
static cudaError_t weak_count_devices(int*) __attribute__((weakref("cudaGetDeviceCount")));
static const char* weak_error_name(cudaError_t) __attribute__((weakref("cudaGetErrorName")));

// The runtime's last error on this thread.
struct last_error
{
  static cudaError_t peek() noexcept
  {
    return weak_peek_error != nullptr ? weak_peek_error() : cudaSuccess;
  }

  static void clear() noexcept
  {
    if (weak_take_error != nullptr)
    {
      static_cast<void>(weak_take_error());
    }
  }

  // The runtime has no call that sets the last error, but this one is easy to provoke.
  static void set_invalid_value() noexcept
  {
    if (weak_count_devices != nullptr)
    {
      static_cast<void>(weak_count_devices(nullptr));
    }
  }

  static launch_failure named(cudaError_t status)
  {
    return {status, weak_error_name != nullptr ? weak_error_name(status) : explain({status, nullptr}).name};
  }
};

// The status in a line such as "Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel", if the call was to queue
// work. The errors of a stream capture are not the launch's own.
inline cudaError_t rejected_work_in(std::string_view line) noexcept
{
  constexpr std::string_view start = "Returning ";
  bool queues_work                 = false;
  for (const char* call : {" from cuLaunch", " from cuGraphLaunch", " from cuMemset", " from cuMemcpy"})
  {
    queues_work = queues_work || line.find(call) != std::string_view::npos;
  }
  if (!queues_work || line.substr(0, start.size()) != start)
  {
    return cudaSuccess;
  }
  const long status = std::strtol(&line[start.size()], nullptr, 10); // The call's name ends the number.
  return status > 0 && status < cudaErrorStreamCaptureUnsupported ? static_cast<cudaError_t>(status) : cudaSuccess;
}

// Listens to the driver's error log for this thread, while it lives. The log exists from CUDA 12.9. It also shows what
// the last error cannot: a failure of the driver API or of another copy of the runtime, and an error that was already
// there.
class error_log
{
public:
  error_log() noexcept
  {
    listening_ = driver::log_subscribe(&receive, this, &subscription_).status == cudaSuccess;
  }

  error_log(const error_log&)            = delete;
  error_log& operator=(const error_log&) = delete;

  ~error_log()
  {
    if (listening_)
    {
      driver::log_unsubscribe(subscription_);
    }
  }

  // The first rejection since the last call.
  cudaError_t take() noexcept
  {
    return std::exchange(rejected_, cudaSuccess);
  }

private:
  // NOLINTNEXTLINE(readability-non-const-parameter): the driver fixes the signature.
  static void receive(void* listener, int /*level*/, char* text, std::size_t length) noexcept
  {
    error_log& log = *static_cast<error_log*>(listener);
    if (log.thread_ == std::this_thread::get_id() && log.rejected_ == cudaSuccess)
    {
      log.rejected_ = rejected_work_in({text, length});
    }
  }

  const std::thread::id thread_ = std::this_thread::get_id();
  cudaError_t rejected_         = cudaSuccess;
  void* subscription_           = nullptr;
  bool listening_               = false;
};

CUDA_EVENTS_END_DETAIL
