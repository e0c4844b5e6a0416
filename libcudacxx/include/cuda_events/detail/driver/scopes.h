// Guards that change the thread's context or capture mode for one scope.
//
// The quiet ones are for code that may not fail, such as destructors: if the driver refuses, they do nothing.

#pragma once

#include <cuda_events/detail/driver/fail.h>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

inline context current_context(const char* operation)
{
  context current = nullptr;
  check(driver::context_current(&current), operation);
  return current;
}

CUDA_EVENTS_END_FUNCTIONS

inline void pop_context_if(bool pushed) noexcept
{
  if (context popped = nullptr; pushed)
  {
    driver::context_pop(&popped);
  }
}

// Makes `wanted` current, unless it is null.
class quiet_context_scope
{
public:
  explicit quiet_context_scope(context wanted) noexcept
      : outcome_(wanted != nullptr ? driver::context_push(wanted) : result{cudaSuccess, nullptr})
      , pushed_(wanted != nullptr && outcome_.status == cudaSuccess)
  {}

  quiet_context_scope(const quiet_context_scope&)            = delete;
  quiet_context_scope& operator=(const quiet_context_scope&) = delete;

  ~quiet_context_scope()
  {
    pop_context_if(pushed_);
  }

  // For a caller whose next call would mean something else in another context.
  [[nodiscard]] result outcome() const noexcept
  {
    return outcome_;
  }

private:
  result outcome_;
  bool pushed_;
};

// Makes a context current, unless it already is.
class context_scope
{
public:
  CUDA_EVENTS_ABI context_scope(context wanted, const char* operation)
      : pushed_(current_context(operation) != wanted)
  {
    if (pushed_)
    {
      check(driver::context_push(wanted), operation);
    }
  }

  context_scope(const context_scope&)            = delete;
  context_scope& operator=(const context_scope&) = delete;

  ~context_scope()
  {
    pop_context_if(pushed_);
  }

private:
  bool pushed_;
};

// While any thread captures in global mode, a query or an allocation on any thread invalidates that capture, unless the
// calling thread is in relaxed mode.
class relaxed_capture_scope
{
public:
  CUDA_EVENTS_ABI explicit relaxed_capture_scope(const char* operation)
  {
    check(driver::capture_exchange_mode(&mode_), operation);
  }

  relaxed_capture_scope(const relaxed_capture_scope&)            = delete;
  relaxed_capture_scope& operator=(const relaxed_capture_scope&) = delete;

  ~relaxed_capture_scope()
  {
    driver::capture_exchange_mode(&mode_);
  }

private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

class quiet_relaxed_scope
{
public:
  quiet_relaxed_scope() noexcept
      : exchanged_(driver::capture_exchange_mode(&mode_).status == cudaSuccess)
  {}

  quiet_relaxed_scope(const quiet_relaxed_scope&)            = delete;
  quiet_relaxed_scope& operator=(const quiet_relaxed_scope&) = delete;

  ~quiet_relaxed_scope()
  {
    if (exchanged_)
    {
      driver::capture_exchange_mode(&mode_);
    }
  }

private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  bool exchanged_;
};

CUDA_EVENTS_END_DETAIL
