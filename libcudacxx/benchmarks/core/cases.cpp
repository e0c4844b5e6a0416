#include "cases.h"

#include <cuda/stream>

#include "../harness.h"

#if CUDA_EVENTS_OWN_CORE == defined(BENCH_NVIDIA_CORE)
#  error "This file has the wrong core: ours needs a toolkit up to 13.0, and NVIDIA's a CCCL from 3.1"
#endif

#ifdef BENCH_NVIDIA_CORE
core_cases nvidia_cases(operands with)
#else
core_cases our_cases(operands with)
#endif
{
  const cuda::stream_ref stream = with.stream;
  const cuda::stream_ref other  = with.other;
  const cuda::event_ref event   = with.event;

  core_cases cases;
  cases.record              = bench::repeat([=] { event.record(other); });
  cases.is_done             = bench::repeat([=] { bench::keep(event.is_done()); });
  cases.sync                = bench::repeat([=] { event.sync(); });
  cases.wait_event          = bench::repeat([=] { stream.wait(event); });
  cases.construct_on_device = bench::repeat([] { const cuda::event made{cuda::device_ref{0}}; });
  cases.construct_on_stream = bench::repeat([=] { const cuda::event made{stream}; });
  cases.wait_stream         = bench::repeat([=] { stream.wait(other); });
  cases.stream_is_done      = bench::repeat([=] { bench::keep(stream.is_done()); });
  return cases;
}
