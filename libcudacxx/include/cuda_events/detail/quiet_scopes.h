// The guards of context.h for code that may not fail, such as destructors. If the driver refuses one, it does nothing.

#pragma once

#include <cuda_events/detail/driver.h>

CUDA_EVENTS_BEGIN_DETAIL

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

CUDA_EVENTS_BEGIN_FUNCTIONS

// Runs `work`, and tells whether it got through without an exception.
template <class Work>
bool survives(Work&& work) noexcept
{
#if CUDA_EVENTS_EXCEPTIONS
  try
  {
    work();
  }
  catch (...)
  {
    return false;
  }
#else
  work();
#endif
  return true;
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
