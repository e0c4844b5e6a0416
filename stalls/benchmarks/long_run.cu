// Launches as many small kernels as its argument says, on two streams, with waits at eight lines.

#include <cstdlib>

__global__ void increment(int* value)
{
  ++*value;
}

int main(int count, char** arguments)
{
  int* values = nullptr;
  cudaStream_t first{};
  cudaStream_t second{};
  cudaEvent_t done{};
  cudaMalloc(&values, 2 * sizeof(int));
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
  const auto launch_ten = [&] {
    for (int pair = 0; pair < 5; ++pair)
    {
      increment<<<1, 1, 0, first>>>(values);
      increment<<<1, 1, 0, second>>>(values + 1);
    }
    cudaEventRecord(done, first);
    return first;
  };
  for (long left = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 0; left > 0; left -= 80)
  {
    int value = 0;
    cudaStreamSynchronize(launch_ten());
    cudaStreamSynchronize(launch_ten());
    cudaStreamSynchronize(launch_ten());
    cudaStreamSynchronize(launch_ten());
    cudaMemcpyAsync(&value, values, sizeof value, cudaMemcpyDeviceToHost, launch_ten());
    cudaMemcpyAsync(&value, values, sizeof value, cudaMemcpyDeviceToHost, launch_ten());
    launch_ten();
    cudaEventSynchronize(done);
    launch_ten();
    cudaDeviceSynchronize();
  }
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
