// A solver that reads its residual after every sweep, and waits for the device at the end of each round.
// Only the first of the two waits costs time.

#include <cstdio>

__global__ void sweep(float* values, int count, float* residual)
{
  if (const int index = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x); index < count)
  {
    values[index] *= 0.5F;
    if (index == 0)
    {
      *residual = values[0];
    }
  }
}

int main()
{
  constexpr int count = 1 << 23;
  float* values       = nullptr;
  float* residual     = nullptr;
  cudaMalloc(&values, count * sizeof(float));
  cudaMalloc(&residual, sizeof(float));
  cudaMemset(values, 0, count * sizeof(float));

  float latest = 0;
  for (int round = 0; round < 4; ++round)
  {
    for (int step = 0; step < 50; ++step)
    {
      sweep<<<count / 256, 256>>>(values, count, residual);
      cudaMemcpy(&latest, residual, sizeof latest, cudaMemcpyDeviceToHost);
    }
    cudaDeviceSynchronize();
  }
  std::printf("The residual is %g.\n", latest);
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
