// Guards that change the thread's context or capture mode for one scope.
//
// Given an operation to name, they throw if the driver refuses. Given std::nothrow, as in destructors, they do nothing.

#pragma once

#include <cuda_events/detail/driver/fail.h>

#include <new>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

inline context current_context(const char* operation)
{
  context current = nullptr;
  check_status(driver::context_current(&current), operation);
  return current;
}

CUDA_EVENTS_END_FUNCTIONS

// Makes a context current. A null one changes nothing.
class context_scope
{
public:
  context_scope(context wanted, std::nothrow_t /*tag*/) noexcept
      : outcome_(wanted != nullptr ? driver::context_push(wanted) : result{cudaSuccess, nullptr})
      , pushed_(wanted != nullptr && outcome_.status == cudaSuccess)
  {}

  // Asking is cheaper than a push and a pop, and the context is usually current already.
  CUDA_EVENTS_ABI context_scope(context wanted, const char* operation)
      : context_scope(current_context(operation) != wanted ? wanted : nullptr, std::nothrow)
  {
    check_status(outcome_, operation);
  }

  context_scope(const context_scope&)            = delete;
  context_scope& operator=(const context_scope&) = delete;

  ~context_scope()
  {
    if (context popped = nullptr; pushed_)
    {
      driver::context_pop(&popped);
    }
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

// While any thread captures in global mode, a query or an allocation on any thread invalidates that capture, unless the
// calling thread is in relaxed mode.
class relaxed_capture_scope
{
public:
  explicit relaxed_capture_scope(std::nothrow_t /*tag*/) noexcept
      : outcome_(driver::capture_exchange_mode(&mode_))
  {}

  CUDA_EVENTS_ABI explicit relaxed_capture_scope(const char* operation)
      : relaxed_capture_scope(std::nothrow)
  {
    check_status(outcome_, operation);
  }

  relaxed_capture_scope(const relaxed_capture_scope&)            = delete;
  relaxed_capture_scope& operator=(const relaxed_capture_scope&) = delete;

  ~relaxed_capture_scope()
  {
    if (outcome_.status == cudaSuccess)
    {
      driver::capture_exchange_mode(&mode_);
    }
  }

private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  result outcome_;
};

CUDA_EVENTS_END_DETAIL
