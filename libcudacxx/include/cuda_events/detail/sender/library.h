// Picks the sender library. The choice is part of every name that depends on it, as the flavour is.

#pragma once

#include <cuda_events/detail/driver/config.h>

#ifndef CUDA_EVENTS_USE_STDEXEC
#  if __has_include(<stdexec/execution.hpp>) && !defined(__NVCC__)
#    define CUDA_EVENTS_USE_STDEXEC 1
#  else
#    define CUDA_EVENTS_USE_STDEXEC 0
#  endif
#endif

#if CUDA_EVENTS_USE_STDEXEC
#  include <stdexec/execution.hpp>
#  define CUDA_EVENTS_SENDER_LIBRARY ::stdexec
#  define CUDA_EVENTS_SENDER_FLAVOUR on_stdexec
#elif __has_include(<cuda/experimental/execution.cuh>)
#  include <cuda/experimental/execution.cuh>
#  define CUDA_EVENTS_SENDER_LIBRARY ::cuda::experimental::execution
#  define CUDA_EVENTS_SENDER_FLAVOUR on_cudax
#else
#  error "<cuda_events/sender.h> needs stdexec, or nvcc and CCCL's cudax; <cuda_events/on_done.h> needs neither"
#endif

// clang-format off
#define CUDA_EVENTS_BEGIN_SENDERS CUDA_EVENTS_BEGIN_FUNCTIONS inline namespace CUDA_EVENTS_SENDER_FLAVOUR {
#define CUDA_EVENTS_END_SENDERS   } CUDA_EVENTS_END_FUNCTIONS
// clang-format on

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_SENDERS

namespace execution = CUDA_EVENTS_SENDER_LIBRARY;

CUDA_EVENTS_END_SENDERS
CUDA_EVENTS_END_DETAIL
