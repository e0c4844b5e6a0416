// Kernels whose footprints depend on their arguments and data in different ways. They are never run.

#include <cassert>
#include <cstdio>

#define KERNEL(name) extern "C" __global__ void name(float* out, const float* in, const long* keys, long size, double x)

namespace
{

__device__ long own_index()
{
  return (static_cast<long>(blockIdx.x) * blockDim.x) + threadIdx.x;
}

__device__ __noinline__ long scrambled(long key, long size)
{
  return key * 31 % size;
}

__device__ __noinline__ void load_into(long* place, const long* keys)
{
  *place = keys[own_index()];
}

} // namespace

KERNEL(scales)
{
  for (long index = own_index(); index < size; index += gridDim.x)
  {
    out[index] = static_cast<float>(x) * in[index];
  }
}

// These have slow paths for some values, and the sine's reads a table.
KERNEL(divides)
{
  const long divisor      = keys[own_index()] / 7 / size;
  out[own_index() / size] = sinf(in[own_index()]) / static_cast<float>(divisor);
}

KERNEL(asserts)
{
  assert(keys[own_index()] >= 0);
  out[own_index()] = 1;
}

KERNEL(sums_in_shared_memory)
{
  __shared__ float sums[256];
  sums[threadIdx.x] = in[own_index()];
  for (unsigned half = 128; half != 0; half /= 2)
  {
    __syncthreads();
    sums[threadIdx.x] += threadIdx.x < half ? sums[threadIdx.x + half] : 0;
  }
  atomicAdd(out, sums[0]);
}

KERNEL(saves_rarely)
{
  if (x > 0.5)
  {
    out[own_index()] = in[own_index()];
  }
}

KERNEL(gathers)
{
  out[own_index()] = in[keys[own_index()]];
}

KERNEL(stores_if_positive)
{
  if (in[own_index()] > 0)
  {
    out[own_index()] = 1;
  }
}

KERNEL(loads_length)
{
  const long length = keys != nullptr ? *keys : size;
  for (long index = own_index(); index < length; index += gridDim.x)
  {
    out[index] = in[index];
  }
}

KERNEL(scatters_through_shared_memory)
{
  __shared__ long places[256];
  places[threadIdx.x] = keys[own_index()];
  __syncthreads();
  out[places[255 - threadIdx.x]] = 1;
}

KERNEL(scatters_through_shuffle)
{
  out[__shfl_xor_sync(~0U, keys[own_index()], 1)] = 1;
}

KERNEL(scatters_through_stack)
{
  long places[16];
  for (int index = 0; index < 16; ++index)
  {
    places[index] = keys[index] + threadIdx.x;
  }
  out[places[size]] = 1;
}

KERNEL(scatters_through_call)
{
  out[scrambled(keys[own_index()], size)] = static_cast<float>(scrambled(static_cast<long>(in[0]), 5));
}

KERNEL(scatters_by_count)
{
  out[__syncthreads_count(in[own_index()] > 0)] = 1;
}

// No loaded value is added to the address.
KERNEL(scatters_by_loop)
{
  long place = 0;
  for (auto rest = static_cast<int>(in[own_index()]); rest > 1; rest /= 3)
  {
    ++place;
  }
  out[place] = 1;
}

KERNEL(appends)
{
  out[atomicAdd(reinterpret_cast<unsigned*>(const_cast<long*>(keys)), 1)] = 1;
}

KERNEL(counts_in_shared_memory)
{
  __shared__ int counts[256];
  counts[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&counts[keys[own_index()]], 1);
  __syncthreads();
  if (counts[threadIdx.x] != 0)
  {
    out[threadIdx.x] = 1;
  }
}

KERNEL(masks_through_shared_memory)
{
  __shared__ bool masks[8];
  for (int row = 0; row < 8 && threadIdx.x == 0; ++row)
  {
    masks[row] = keys[row] != 0;
  }
  __syncthreads();
  if (masks[threadIdx.x / 32])
  {
    out[own_index()] = 1;
  }
}

KERNEL(scatters_through_pointer_to_stack)
{
  __shared__ long other;
  long place = 0;
  load_into(size != 0 ? &place : &other, keys);
  if (size < 0)
  {
    printf("%s", __func__);
  }
  out[place] = 1;
}

KERNEL(takes_dirty_flags)
{
  if (atomicExch(reinterpret_cast<int*>(const_cast<long*>(keys)) + own_index(), 0) != 0)
  {
    out[own_index()] = 1;
  }
}

KERNEL(finishes_in_last_block)
{
  __shared__ float sums[256];
  __shared__ bool is_last;
  sums[threadIdx.x] = in[own_index()];
  __threadfence();
  if (threadIdx.x == 0)
  {
    is_last = atomicAdd(reinterpret_cast<unsigned*>(const_cast<long*>(keys)), 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last)
  {
    out[threadIdx.x] = sums[255 - threadIdx.x];
  }
}

KERNEL(gathers_for_cudnn)
{
  out[own_index()] = in[keys[own_index()]];
}

// The seed is a number, or in a graph its address.
KERNEL(draws)
{
  out[own_index()] = static_cast<float>(x > 0 ? *reinterpret_cast<const long*>(size) : size);
}

KERNEL(follows_clock)
{
  out[clock64() % 64] = 1;
}
