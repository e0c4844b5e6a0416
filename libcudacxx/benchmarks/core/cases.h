// The core's operations as batches. cases.cpp is built twice: on our core and on NVIDIA's.

#pragma once

#include <cuda_runtime_api.h>

#include <functional>

struct operands
{
  cudaStream_t stream;
  cudaStream_t other;
  cudaEvent_t event; // Recorded on `other`, and finished.
};

struct core_cases
{
  using batch = std::function<void(int)>;

  batch record;
  batch is_done;
  batch sync;
  batch wait_event;
  batch construct_on_device;
  batch construct_on_stream;
  batch wait_stream;
  batch stream_is_done;
};

core_cases our_cases(operands with);
core_cases nvidia_cases(operands with);
