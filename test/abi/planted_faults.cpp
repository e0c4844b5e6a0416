// Two functions that lack their tag, for the check to find.

#include <cuda_events/detail/driver/fail.h>

CUDA_EVENTS_BEGIN_DETAIL

inline void calls_a_tagged_function()
{
  refuse(cudaErrorUnknown, "pass", "this fault is planted");
}

inline cudaStream_t reads_a_flavoured_macro()
{
  return CUDA_EVENTS_NULL_STREAM;
}

CUDA_EVENTS_END_DETAIL
