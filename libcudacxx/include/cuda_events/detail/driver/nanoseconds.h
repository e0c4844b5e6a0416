// The type of every GPU time. It is apart from time_span.h, since the core does without <chrono>, for compile time.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <cuda/std/chrono>

CUDA_EVENTS_BEGIN_DETAIL

using nanoseconds = ::cuda::std::chrono::nanoseconds;

CUDA_EVENTS_END_DETAIL
