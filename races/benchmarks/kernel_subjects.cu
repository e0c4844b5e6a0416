// The C++ subjects of benchmark.py. Each warms up, times itself, checks its result and prints the time.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <cuda_runtime.h>

namespace
{
void require(cudaError_t status)
{
  if (status != cudaSuccess)
  {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
  }
}

__global__ void add_one(int* data)
{
  const unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x;
  ++data[index];
}

//! A stream with a buffer of its own, every int of which counts the launches.
class lane
{
public:
  lane(unsigned blocks, unsigned threads)
      : blocks_{blocks}
      , threads_{threads}
  {
    const std::size_t bytes = sizeof(int) * blocks * threads;
    require(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    require(cudaMalloc(&data_, bytes));
    require(cudaMemsetAsync(data_, 0, bytes, stream_));
  }

  void launch()
  {
    add_one<<<blocks_, threads_, 0, stream_>>>(data_);
    ++launches_;
  }

  [[nodiscard]] bool is_right() const
  {
    int counted = 0;
    require(cudaMemcpy(&counted, data_, sizeof counted, cudaMemcpyDeviceToHost));
    return counted == launches_;
  }

private:
  unsigned blocks_;
  unsigned threads_;
  cudaStream_t stream_ = nullptr;
  int* data_           = nullptr;
  int launches_        = 0;
};

//! The time of all the rounds, up to the end of the one synchronisation after them.
template <class Round>
double milliseconds_of(int rounds, Round round)
{
  round();
  require(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  for (int done = 0; done < rounds; ++done)
  {
    round();
  }
  require(cudaGetLastError());
  require(cudaDeviceSynchronize());
  return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start}.count();
}

int report(double milliseconds, bool is_right)
{
  if (!is_right)
  {
    std::fputs("the results are wrong\n", stderr);
    return 1;
  }
  std::printf("result: {\"ms\": %f}\n", milliseconds);
  return 0;
}

//! In a round, each of two unordered streams reads and writes 128 MiB, which is more than the L2 cache holds.
int time_bandwidth()
{
  constexpr int rounds = 10;
  lane first{1U << 17, 256};
  lane second{1U << 17, 256};
  const double total = milliseconds_of(rounds, [&] {
    first.launch();
    second.launch();
  });
  return report(total / rounds, first.is_right() && second.is_right());
}

int time_launches()
{
  lane only{1, 32};
  const double total = milliseconds_of(100'000, [&] { only.launch(); });
  return report(total, only.is_right());
}
} // namespace

int main(int argc, char** argv)
{
  const std::string_view subject = argc == 2 ? argv[1] : "";
  if (subject == "bandwidth")
  {
    return time_bandwidth();
  }
  if (subject == "launches")
  {
    return time_launches();
  }
  std::fputs("usage: kernel_subjects bandwidth|launches\n", stderr);
  return 2;
}
