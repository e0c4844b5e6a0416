// GPU work of a chosen length.

#pragma once

#include <cuda_runtime.h>

#include <stdexcept>

namespace bench
{
static __global__ void spin_kernel(long long cycles)
{
  const long long start = clock64();
  while (clock64() - start < cycles)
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

//! Keeps one thread busy for about that long, at the GPU's top clock.
inline void spin(cudaStream_t stream, double microseconds)
{
  static const int kilohertz = [] {
    int rate = 0;
    check(cudaDeviceGetAttribute(&rate, cudaDevAttrClockRate, 0));
    return rate;
  }();
  spin_kernel<<<1, 1, 0, stream>>>(static_cast<long long>(microseconds * kilohertz / 1000));
}
} // namespace bench
