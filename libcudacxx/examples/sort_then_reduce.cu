// A sort on one stream feeds a reduction on another through an event, and each stage is
// timed.

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>

#include <cuda/stream>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "example.h"

namespace
{
using example::check;
using key = unsigned long long;

constexpr int count    = 1 << 22;
constexpr int smallest = count / 4; // Their sum is right only if the sort has finished.

double microseconds(cuda::std::chrono::nanoseconds time)
{
  return static_cast<double>(time.count()) / 1000;
}

void sort_then_reduce()
{
  std::vector<key> keys(count);
  std::generate(keys.begin(), keys.end(), std::mt19937{});

  const auto input  = example::allocate<key>(count);
  const auto sorted = example::allocate<key>(count);
  const auto total  = example::allocate<key>(1);
  check(
    cudaMemcpy(input.get(), keys.data(), count * sizeof(key), cudaMemcpyHostToDevice));

  std::size_t sort_bytes   = 0;
  std::size_t reduce_bytes = 0;
  const auto sort          = [&](void* scratch, cudaStream_t stream) {
    check(cub::DeviceRadixSort::SortKeys(
      scratch, sort_bytes, input.get(), sorted.get(), count, 0, 32, stream));
  };
  const auto reduce = [&](void* scratch, cudaStream_t stream) {
    check(cub::DeviceReduce::Sum(
      scratch, reduce_bytes, sorted.get(), total.get(), smallest, stream));
  };
  sort(nullptr, nullptr);
  reduce(nullptr, nullptr);
  const auto scratch = example::allocate<char>(std::max(sort_bytes, reduce_bytes));

  // A first launch also loads its kernels. Then spoil the output, so that the check below
  // means something.
  sort(scratch.get(), nullptr);
  reduce(scratch.get(), nullptr);
  check(cudaMemset(sorted.get(), 0, count * sizeof(key)));
  check(cudaDeviceSynchronize());

  // [stages]
  const cuda::stream sorter{cuda::devices[0]};
  const cuda::stream reducer{cuda::devices[0]};

  const cuda::timed_event sort_start{sorter};
  sort(scratch.get(), sorter.get());
  const cuda::timed_event sort_end{sorter};

  reducer.wait(sort_end); // The GPU waits; the host goes on.
  const cuda::timed_event reduce_start{reducer};
  reduce(scratch.get(), reducer.get());
  const cuda::timed_event reduce_end{reducer};

  reduce_end.sync(); // Our core would wait by itself; NVIDIA's would throw.
  std::cout << "sort of " << count << " keys: " << microseconds(sort_end - sort_start)
            << " us\n"
            << "sum of the smallest " << smallest << ": "
            << microseconds(reduce_end - reduce_start) << " us\n";
  // [/stages]

  key sum = 0;
  check(cudaMemcpy(&sum, total.get(), sizeof sum, cudaMemcpyDeviceToHost));
  std::nth_element(keys.begin(), keys.begin() + smallest, keys.end());
  example::require(sum == std::accumulate(keys.begin(), keys.begin() + smallest, key{0}),
                   "the sum is wrong");
  std::cout << "the sum, " << sum << ", is right\n";
}
} // namespace

int main()
{
  return example::run(sort_then_reduce);
}
