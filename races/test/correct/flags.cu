// Order through a word of memory that is not a plain counter.

#include <thread>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
//! Every step writes the same value. In odd steps the wait is issued first, when only stale writes could satisfy it.
template <class Reset>
bool hands_over_through_flag(Reset reset)
{
  const fixture f;
  int* const flag = device_ints(0, 1);
  reset(flag, f.second);
  load_kernels();
  const auto produce = [&] {
    increment<<<blocks, threads, 0, f.first>>>(f.data);
    check(DRIVER(cuStreamWriteValue32)(f.first, address_of(flag), 1, 0));
  };
  constexpr int steps = 8;
  for (int step = 0; step < steps; ++step)
  {
    if (step % 2 == 0)
    {
      produce();
    }
    check(DRIVER(cuStreamWaitValue32)(f.second, address_of(flag), 1, CU_STREAM_WAIT_VALUE_GEQ));
    copy<<<blocks, threads, 0, f.second>>>(f.result, f.data);
    if (step % 2 == 1)
    {
      produce();
    }
    reset(flag, f.second);
    wait_for(f.first, f.second);
  }
  return device_holds(f.result, steps);
}

bool flag_reset_by_memset()
{
  return hands_over_through_flag(
    [](int* flag, cudaStream_t stream) { check(cudaMemsetAsync(flag, 0, sizeof(int), stream)); });
}

bool flag_reset_by_kernel()
{
  return hands_over_through_flag([](int* flag, cudaStream_t stream) { fill<<<1, 1, 0, stream>>>(flag, 0, 1); });
}

//! The checker cannot see that the host waited for the flag, so it may report a possible race.
bool launch_after_polled_flag()
{
  const fixture f;
  int* const flag                = pinned_ints(0);
  const volatile int* const view = flag;
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1);
  fill<<<1, 1, 0, f.first>>>(flag, 1, 1);
  check(cudaGetLastError());
  while (*view == 0)
  {
    std::this_thread::yield();
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data);
  return device_holds(f.result, 1);
}
} // namespace

std::vector<program> flag_programs()
{
  return {
    {"flag_reset_by_memset", flag_reset_by_memset},
    {"flag_reset_by_kernel", flag_reset_by_kernel},
    {"launch_after_polled_flag", launch_after_polled_flag},
  };
}
} // namespace corpus
