// A tiled transpose of a square matrix.

#pragma once

namespace bench
{
inline constexpr unsigned tile = 32;

static __global__ void transpose(const float* from, float* to, unsigned size)
{
  __shared__ float staged[tile][tile + 1];
  for (unsigned row = threadIdx.y; row < tile; row += blockDim.y)
  {
    staged[row][threadIdx.x] = from[(((blockIdx.y * tile) + row) * size) + (blockIdx.x * tile) + threadIdx.x];
  }
  __syncthreads();
  for (unsigned row = threadIdx.y; row < tile; row += blockDim.y)
  {
    to[(((blockIdx.x * tile) + row) * size) + (blockIdx.y * tile) + threadIdx.x] = staged[threadIdx.x][row];
  }
}
} // namespace bench
