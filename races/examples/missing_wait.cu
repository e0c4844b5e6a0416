// A pipeline that records its event one line too early. It nearly always gives the right answer.
//
//   nvcc -g missing_wait.cu -o missing_wait && cuda-events races -- ./missing_wait

#include <cstdio>

constexpr int count = 1 << 18;

__global__ void fill(float* values)
{
  values[(blockIdx.x * blockDim.x) + threadIdx.x] = 1;
}

__global__ void twice(float* results, const float* values)
{
  const unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x;
  results[index]       = 2 * values[index];
}

int main()
{
  float* values         = nullptr;
  float* results        = nullptr;
  cudaStream_t producer = nullptr;
  cudaStream_t consumer = nullptr;
  cudaEvent_t filled    = nullptr;
  cudaMalloc(&values, count * sizeof(float));
  cudaMalloc(&results, count * sizeof(float));
  cudaStreamCreate(&producer);
  cudaStreamCreate(&consumer);
  cudaEventCreate(&filled);

  for (int step = 0; step < 10; ++step)
  {
    cudaEventRecord(filled, producer);
    fill<<<count / 256, 256, 0, producer>>>(values);
    cudaStreamWaitEvent(consumer, filled);
    twice<<<count / 256, 256, 0, consumer>>>(results, values);
    cudaDeviceSynchronize();
  }

  float last               = 0;
  const cudaError_t status = cudaMemcpy(&last, results + count - 1, sizeof last, cudaMemcpyDeviceToHost);
  std::printf("%s; the last result is %g\n", cudaGetErrorString(status), last);
  return status == cudaSuccess ? 0 : 1;
}
