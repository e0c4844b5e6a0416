// Thrust on managed memory, with phases on the host between its algorithms and beside them.

#include <algorithm>
#include <numeric>
#include <random>

#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include "../corpus/support.h"
#include "programs.h"

namespace corpus
{
namespace
{
//! A batch does not fill its last page, which it so shares with the next batch.
constexpr std::ptrdiff_t batch_size = 1'000'003;
constexpr int batches               = 4;

//! The keys are so small that a batch's sum fits in an int.
void generate(int* keys, int seed)
{
  std::minstd_rand random(seed + 1);
  std::generate_n(keys, batch_size, [&] { return static_cast<int>(random() % 1000); });
}

//! Whether these are the running sums of the seed's keys in ascending order.
bool are_sorted_sums(const int* sums, int seed)
{
  std::vector<int> expected(batch_size);
  generate(expected.data(), seed);
  std::sort(expected.begin(), expected.end());
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  return std::equal(expected.begin(), expected.end(), sums);
}

//! Each algorithm waits for its kernels, so the host may use the memory as soon as the call returns.
bool managed_thrust_phases()
{
  int* const keys = managed_ints(0, batch_size);
  int* const sums = managed_ints(0, batch_size);
  bool is_right   = true;
  for (int batch = 0; batch < batches; ++batch)
  {
    generate(keys, batch);
    thrust::sort(thrust::cuda::par, keys, keys + batch_size);
    is_right &= std::is_sorted(keys, keys + batch_size);
    thrust::inclusive_scan(thrust::cuda::par, keys, keys + batch_size, sums);
    is_right &= are_sorted_sums(sums, batch);
    ++keys[0];
    const int total = thrust::reduce(thrust::cuda::par, keys, keys + batch_size);
    is_right &= total == sums[batch_size - 1] + 1;
  }
  return is_right;
}

//! Managed memory for Thrust's temporary storage. Its default allocator would wait for the GPU in cudaFree.
struct scratch_allocator
{
  using value_type = char;

  [[nodiscard]] char* allocate(std::size_t size) const
  {
    check(size > capacity);
    return storage;
  }

  void deallocate(char*, std::size_t) const {}

  static constexpr std::size_t capacity = 16 << 20;
  char* storage                         = reinterpret_cast<char*>(managed_ints(0, capacity / sizeof(int)));
};

//! While the GPU works on one batch of an array, the host generates the next and checks the one before.
bool managed_thrust_pipeline()
{
  const auto stream = new_stream();
  int* const array  = managed_ints(0, batches * batch_size);
  scratch_allocator scratch;
  bool is_right = true;
  generate(array, 0);
  for (int batch = 0; batch < batches; ++batch)
  {
    int* const keys = array + (batch * batch_size);
    thrust::sort(thrust::cuda::par_nosync(scratch).on(stream), keys, keys + batch_size);
    thrust::inclusive_scan(thrust::cuda::par_nosync(scratch).on(stream), keys, keys + batch_size, keys);
    if (batch + 1 < batches)
    {
      generate(keys + batch_size, batch + 1);
    }
    is_right &= batch == 0 || are_sorted_sums(keys - batch_size, batch - 1);
    check(cudaStreamSynchronize(stream));
  }
  return is_right && are_sorted_sums(array + ((batches - 1) * batch_size), batches - 1);
}
} // namespace

std::vector<program> managed_thrust_programs()
{
  return {
    {"managed_thrust_phases", managed_thrust_phases},
    {"managed_thrust_pipeline", managed_thrust_pipeline},
  };
}
} // namespace corpus
