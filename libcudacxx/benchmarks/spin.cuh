// GPU work of a chosen length.

#pragma once

#include <cuda_runtime.h>

#include <stdexcept>

namespace bench
{
// Not clock64(): the GPU's clock rate moves with its load, and the length of the kernel would move with it.
inline __device__ long long nanoseconds_now()
{
  long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

static __global__ void spin_kernel(long long nanoseconds)
{
  const long long start = nanoseconds_now();
  while (nanoseconds_now() - start < nanoseconds)
  {
  }
}

inline void check(cudaError_t status)
{
  if (status != cudaSuccess)
  {
    throw std::runtime_error{cudaGetErrorString(status)};
  }
}

//! Keeps one thread busy for about that long.
inline void spin(cudaStream_t stream, double microseconds)
{
  spin_kernel<<<1, 1, 0, stream>>>(static_cast<long long>(microseconds * 1000));
}
} // namespace bench
