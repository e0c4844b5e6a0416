// Calls that give one entry each.

#pragma once

#include <cuda_events/pool.h>

#include "../harness.h"

struct named_call
{
  std::string name;
  bench::batch run;
};

struct call_operands
{
  cudaStream_t stream;
  cudaStream_t other;
  cudaEvent_t to_record;
  cudaEvent_t finished;
  cuda_events::event_pool* pool;
};

std::vector<named_call> traced_calls(call_operands with);
//! The same, built with CUDA_EVENTS_DISABLE_TRACING.
std::vector<named_call> untraced_calls(call_operands with);
