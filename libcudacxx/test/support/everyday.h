// Three functions that people write with <cuda/stream> and nothing else.

#pragma once

#include <cuda/stream>

inline void record_raw(cudaEvent_t handle, cuda::stream_ref stream)
{
  cuda::event_ref{handle}.record(stream);
}

#if CUDART_VERSION >= 12060
#  include <cuda/std/optional>

inline cuda::std::optional<cuda::event> event_if_busy(cuda::stream_ref stream)
{
  if (stream.is_done())
  {
    return cuda::std::nullopt;
  }
  return cuda::event{stream};
}
#endif

template <class Launch>
cuda::std::chrono::nanoseconds time_of(cuda::stream_ref stream, Launch launch)
{
  const cuda::timed_event start{stream};
  launch();
  const cuda::timed_event end{stream};
  return end - start;
}
