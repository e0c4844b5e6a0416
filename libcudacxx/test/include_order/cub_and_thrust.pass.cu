// Our headers work before and after CUB and Thrust, and their algorithms take our streams.
//
// RUN: %{nvcc} -c %s -o %t.o -DOURS_FIRST
// RUN: %{nvcc20} -c %s -o %t.o

#ifdef OURS_FIRST
#  include <cuda/stream>
#endif

#include <cub/device/device_reduce.cuh>
#include <thrust/execution_policy.h>
#include <thrust/fill.h>

#include <cuda/stream>

cuda::event fill_then_sum(cuda::stream_ref stream, int* values, int count, void* scratch, std::size_t scratch_size)
{
  thrust::fill_n(thrust::cuda::par_nosync.on(stream.get()), values, count, 1);
  cub::DeviceReduce::Sum(scratch, scratch_size, values, values + count, count, stream.get());
  return stream.record_event();
}
