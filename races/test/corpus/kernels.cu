#include "kernels.h"

namespace corpus
{
namespace
{
template <class Body>
__device__ void for_each_index(int size, Body body)
{
  const auto step = static_cast<int>(gridDim.x * blockDim.x);
  for (auto index = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x); index < size; index += step)
  {
    body(index);
  }
}

//! Keeps freed memory mapped, so that a racy variant cannot fault.
void keep_pool_memory()
{
  cudaMemPool_t pool      = nullptr;
  std::uint64_t threshold = UINT64_MAX;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
}
} // namespace

__global__ void fill(int* data, int value, int size)
{
  for_each_index(size, [=](int index) { data[index] = value; });
}

__global__ void copy(int* to, const int* from, int size)
{
  for_each_index(size, [=](int index) { to[index] = from[index]; });
}

__global__ void increment(int* data, int size)
{
  for_each_index(size, [=](int index) { ++data[index]; });
}

void load_kernels()
{
  fill<<<1, 1>>>(nullptr, 0, 0);
  copy<<<1, 1>>>(nullptr, nullptr, 0);
  increment<<<1, 1>>>(nullptr, 0);
  check(cudaDeviceSynchronize());
}

int* pooled_ones(cudaStream_t stream)
{
  keep_pool_memory();
  int* data = nullptr;
  check(cudaMallocAsync(&data, bytes, stream));
  fill<<<blocks, threads, 0, stream>>>(data, 1);
  check(cudaStreamSynchronize(stream));
  return data;
}
} // namespace corpus
