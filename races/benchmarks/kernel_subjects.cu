// The C++ subjects of benchmark.py. Each warms up, times itself, checks its result and prints the time.

#include <algorithm>
#include <array>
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

//! The time of a whole run is left out if it is 0.
int report(double milliseconds, bool is_right, double whole_milliseconds = 0)
{
  if (!is_right)
  {
    std::fputs("the results are wrong\n", stderr);
    return 1;
  }
  std::printf("result: {\"ms\": %f", milliseconds);
  if (whole_milliseconds != 0)
  {
    std::printf(", \"whole_s\": %f", whole_milliseconds / 1000);
  }
  std::puts("}");
  return 0;
}

//! In a round, each of two unordered streams reads and writes 128 MiB, which is more than the L2 cache holds.
int time_bandwidth()
{
  constexpr int rounds = 100;
  lane first{1U << 17, 256};
  lane second{1U << 17, 256};
  std::array<double, 2> halves{};
  for (volatile std::size_t half = 0; half < halves.size(); half = half + 1) // Both have the same call sites.
  {
    halves[half] = milliseconds_of(rounds, [&] {
      first.launch();
      second.launch();
    });
  }
  return report(halves[1] / rounds, first.is_right() && second.is_right(), halves[0] + halves[1]);
}

int time_launches()
{
  lane only{1, 32};
  const double total = milliseconds_of(100'000, [&] { only.launch(); });
  return report(total, only.is_right());
}

//! Each iteration depends on the last, and the compiler cannot merge them.
__host__ __device__ unsigned advance(unsigned value, int iterations)
{
  for (int iteration = 0; iteration < iterations; ++iteration)
  {
    value = (value ^ (value >> 15)) * 2654435761U;
  }
  return value + 1;
}

__global__ void advance_each(unsigned* data, int iterations)
{
  const unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x;
  data[index]          = advance(data[index], iterations);
}

//! One managed array, of which a kernel has the first part and the host the rest.
struct shared_array
{
  unsigned kernel_words;
  unsigned host_words;
  int iterations;
  int rounds;
};

constexpr unsigned words_per_mib = (1U << 20) / sizeof(unsigned);

// The large arrays are divided at a multiple of 2 MiB, so that no migration of pages slows the run without a tool.
constexpr shared_array compute_bound{2 * words_per_mib, 32 * words_per_mib, 20'000, 20};
constexpr shared_array bandwidth_bound{60 * words_per_mib, words_per_mib / 4, 0, 100};
// Both parts of this one have bytes in its second page.
constexpr shared_array short_rounds{1536, 1536, 0, 2000};

//! In a round, the host launches the kernel, adds one to each word of its own part, and waits for the kernel.
//! Returns the exit status. The time that is printed is that of so many rounds.
int time_managed(const shared_array& shape, int reported_rounds)
{
  constexpr unsigned threads = 256;
  const std::size_t words    = std::size_t{shape.kernel_words} + shape.host_words;
  cudaStream_t stream        = nullptr;
  unsigned* data             = nullptr;
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  require(cudaMallocManaged(&data, words * sizeof(unsigned)));
  std::fill_n(data, words, 0U);
  unsigned* const host_part = data + shape.kernel_words;
  unsigned* const end       = data + words;

  unsigned rounds    = 0;
  const double total = milliseconds_of(shape.rounds, [&] {
    advance_each<<<shape.kernel_words / threads, threads, 0, stream>>>(data, shape.iterations);
    std::for_each(host_part, end, [](unsigned& word) { ++word; });
    require(cudaStreamSynchronize(stream));
    ++rounds;
  });

  unsigned expected = 0;
  for (unsigned round = 0; round < rounds; ++round)
  {
    expected = advance(expected, shape.iterations);
  }
  const bool is_right =
    std::count(data, host_part, expected) == host_part - data && std::count(host_part, end, rounds) == end - host_part;
  return report(total * reported_rounds / shape.rounds, is_right);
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
  if (subject == "managed_compute")
  {
    return time_managed(compute_bound, 1);
  }
  if (subject == "managed_bandwidth")
  {
    return time_managed(bandwidth_bound, 1);
  }
  if (subject == "managed_rounds")
  {
    return time_managed(short_rounds, short_rounds.rounds);
  }
  std::fputs("usage: kernel_subjects bandwidth|launches|managed_compute|managed_bandwidth|managed_rounds\n", stderr);
  return 2;
}
