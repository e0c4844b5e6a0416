// The program that test_races_collector.py checks. Its argument names a case.

#include <cuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <unistd.h>

namespace
{

struct alignas(16) particle
{
  float x;
  float y;
  float z;
  float charge;
};

__global__ void write_every(int* data, std::size_t step, std::size_t offset)
{
  data[(((blockIdx.x * std::size_t{blockDim.x}) + threadIdx.x) * step) + offset] = 1;
}

__global__ void launch_child(int* data)
{
#ifdef __CUDACC_RDC__
  write_every<<<1, 32>>>(data, 1, 0);
#endif
}

__global__ void add_coordinates(const particle* particles, float* sums)
{
  const particle own = particles[threadIdx.x];
  sums[threadIdx.x]  = own.x + own.y + own.z;
}

cudaStream_t first  = nullptr;
cudaStream_t second = nullptr;
int* buffer         = nullptr;

constexpr std::size_t buffer_ints = std::size_t{1} << 26U;

void race()
{
  write_every<<<1, 32, 0, first>>>(buffer, 1, 0);
  write_every<<<1, 32, 0, second>>>(buffer, 1, 0);
}

void with_names()
{
  nvtxNameCudaStreamA(first, "loader");
  nvtxRangePushA("step");
  race();
  nvtxRangePop();
}

void repeated()
{
  for (int step = 0; step < 40; ++step)
  {
    race();
    cudaDeviceSynchronize();
  }
}

void killed()
{
  race();
  cudaDeviceSynchronize();
  std::raise(SIGKILL);
}

// It goes on only when its input ends.
void never_waits()
{
  race();
  std::getchar();
  _exit(0);
}

void faulting_kernel()
{
  write_every<<<1, 32, 0, first>>>(nullptr, 1, 0);
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

// The two kernels share every sector of 256 MiB, but only one int.
void interleaved()
{
  write_every<<<buffer_ints / 512, 256, 0, first>>>(buffer, 2, 0);
  write_every<<<buffer_ints / 512, 256, 0, second>>>(buffer, 2, 1);
  cudaDeviceSynchronize();
  write_every<<<buffer_ints / 512, 256, 0, first>>>(buffer, 2, 0);
  write_every<<<1, 1, 0, second>>>(buffer, 1, buffer_ints / 2);
}

void full_table()
{
  write_every<<<buffer_ints / 512, 256, 0, first>>>(buffer, 2, 0);
  cudaDeviceSynchronize();
  race();
}

void unused_member()
{
  add_coordinates<<<1, 32, 0, first>>>(reinterpret_cast<particle*>(buffer), reinterpret_cast<float*>(buffer) + 1024);
  write_every<<<1, 32, 0, second>>>(buffer, 4, 3);
}

void device_launch()
{
  launch_child<<<1, 1, 0, first>>>(buffer);
  int last = 0;
  cudaMemcpyAsync(&last, buffer + 31, sizeof last, cudaMemcpyDeviceToHost, first);
  std::printf("%d\n", last);
}

// The kernel is loaded, so that without the checker its first launch does not wait.
void first_launch_behind_gate()
{
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, write_every);
  int* word = nullptr;
  cudaMallocHost(&word, sizeof *word);
  *word = 0;
  cuStreamWaitValue32(first, reinterpret_cast<CUdeviceptr>(word), 1, CU_STREAM_WAIT_VALUE_GEQ);
  write_every<<<1, 32, 0, first>>>(buffer, 1, 0);
  *static_cast<volatile int*>(word) = 1;
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

void crash_during_download()
{
  void* host = nullptr;
  cudaMallocHost(&host, 1 << 16);
  cudaMemcpyAsync(host, buffer, 1 << 16, cudaMemcpyDeviceToHost, first);
  const char* const constant            = "constant";
  *const_cast<volatile char*>(constant) = 'C';
}

} // namespace

int main(int count, char** arguments)
{
  const std::map<std::string, void (*)()> cases{{"with_names", with_names},
                                                {"repeated", repeated},
                                                {"killed", killed},
                                                {"never_waits", never_waits},
                                                {"faulting_kernel", faulting_kernel},
                                                {"interleaved", interleaved},
                                                {"full_table", full_table},
                                                {"unused_member", unused_member},
                                                {"device_launch", device_launch},
                                                {"first_launch_behind_gate", first_launch_behind_gate},
                                                {"crash_during_download", crash_during_download}};
  if (count != 2 || cudaMalloc(&buffer, buffer_ints * sizeof *buffer) != cudaSuccess)
  {
    return 1;
  }
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  alarm(15); // Ends a hang.
  cases.at(arguments[1])();
}
