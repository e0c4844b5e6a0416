#include <cuda/stream>
#include <cuda/stream_ref>

#include <cuda_events/version.h>

#include <cstdio>

int main()
{
  const cuda::stream stream{cuda::device_ref{0}};
  const cuda::event event = cuda::stream_ref{stream}.record_event();
  event.sync();
  std::printf("cuda-events %d.%d.%d: the event is %s\n",
              CUDA_EVENTS_VERSION_MAJOR,
              CUDA_EVENTS_VERSION_MINOR,
              CUDA_EVENTS_VERSION_PATCH,
              event.is_done() ? "done" : "pending");
}
