// Stops exceptions, for code that may not throw. Where exceptions are off, a failure aborts instead.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <exception>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

// Runs `work`, and gives what it throws, if anything.
template <class Work>
std::exception_ptr error_of(Work&& work) noexcept
{
#if CUDA_EVENTS_EXCEPTIONS
  try
  {
    work();
  }
  catch (...)
  {
    return std::current_exception();
  }
#else
  work();
#endif
  return nullptr;
}

template <class Work>
bool succeeds(Work&& work) noexcept
{
  return !error_of(work);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
