// What a language binding adds to a run. A call from C++ sets none of it.

#pragma once

#include <cuda_events/detail/driver/stream_calls.h>
#include <cuda_events/detail/driver/time_span.h>

#include <functional>
#include <thread>
#include <vector>

CUDA_EVENTS_BEGIN_DETAIL

struct run_hooks
{
  // Called at every wait for the GPU, and repeatedly while it lasts. It may throw to end the run.
  std::function<void()> poll;

  // For a framework whose allocator and random numbers work only in a capture that it has begun and ended itself. The
  // first begins one on the stream. The run takes that graph, and leaves a trivial capture for the second to end.
  std::function<void(cudaStream_t)> begin_capture;
  std::function<void()> end_capture;

  // The calibration may take this long, even if measure_options::max_time is shorter.
  time_span calibration_time = std::chrono::milliseconds{100};

  // Streams on which other threads may capture. They are never destroyed.
  std::vector<cudaStream_t> capture_streams;

  // For do_bench: waits for the clock do not count towards max_time, and only the GPU's time is measured.
  bool autotuning = false;

  // Goes before a blocking wait, which then returns at once. It spins, as the driver's own waits do.
  template <class Done>
  CUDA_EVENTS_ABI void poll_until(Done done) const
  {
    while (poll)
    {
      poll();
      if (done())
      {
        return;
      }
      std::this_thread::yield();
    }
  }
};

CUDA_EVENTS_END_DETAIL
