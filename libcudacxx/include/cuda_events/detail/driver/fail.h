// Turns a failure into an exception, or into a message and an abort where exceptions are off.

#pragma once

#include <cuda_events/detail/driver/causes.h>
#include <cuda_events/event_error.h>

#include <cstdio>
#include <cstdlib>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

[[noreturn]] CUDA_EVENTS_COLD inline void abort_with(const char* text) noexcept
{
  static_cast<void>(std::fprintf(stderr, "cuda-events: %s\n", text));
  std::abort();
}

// `operation` completes "cannot ...". A null `cause` stands for the usual one.
[[noreturn]] CUDA_EVENTS_COLD inline void fail(result failure, const char* operation, const char* cause = nullptr)
{
  const known_error error = explain(failure);
  const bool called       = failure.call != nullptr;
  char text[768];
  static_cast<void>(std::snprintf(text,
                                  sizeof text,
                                  "cannot %s: %s (%d)%s%s: %s",
                                  operation,
                                  error.name,
                                  error.status,
                                  called ? " from " : "",
                                  called ? failure.call : "",
                                  cause != nullptr ? cause : error.cause));
#if CUDA_EVENTS_EXCEPTIONS
  throw event_error(failure.status, text);
#else
  abort_with(text);
#endif
}

// Fails on a check of our own, which no driver call made.
[[noreturn]] CUDA_EVENTS_COLD inline void refuse(cudaError_t status, const char* operation, const char* cause)
{
  fail({status, nullptr}, operation, cause);
}

inline void check_status(result outcome, const char* operation)
{
  if (CUDA_EVENTS_UNLIKELY(outcome.status != cudaSuccess))
  {
    fail(outcome, operation);
  }
}

// For calls that may answer "not yet".
inline bool finished(result outcome, const char* operation)
{
  if (outcome.status == cudaErrorNotReady)
  {
    return false;
  }
  check_status(outcome, operation);
  return true;
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
