// Gates, and uses of pinned memory that look early but are ordered. Most run with a small and a large buffer.

#include <algorithm>
#include <thread>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
//! Less than a page is watched by a checksum, and many pages by page protection.
template <class Body>
bool small_and_large(Body body)
{
  return body(16) && body(large_count);
}

struct host_range
{
  int* data;
  int size;
};

void write_ones(void* argument)
{
  const auto& range = *static_cast<const host_range*>(argument);
  std::fill_n(range.data, range.size, 1);
}

__global__ void answer_and_signal(int* answer, volatile int* flag)
{
  *answer = 1;
  __threadfence_system();
  *flag = 1;
}

//! The driver queues about a thousand commands before a launch blocks.
bool launches_behind_gate()
{
  constexpr int launches = 900;
  const fixture f;
  const gate start;
  load_kernels();
  start.hold(f.first);
  for (int launch = 0; launch < launches; ++launch)
  {
    increment<<<1, 32, 0, f.first>>>(f.data, 32);
  }
  start.open();
  return device_holds(f.data, launches, 32);
}

bool source_filled_behind_gate()
{
  return small_and_large([](int size) {
    const auto stream = new_stream();
    int* const data   = device_ints(0, size);
    int* const host   = pinned_ints(0, size);
    const gate filled;
    filled.hold(stream);
    check(cudaMemcpyAsync(data, host, size * sizeof(int), cudaMemcpyHostToDevice, stream));
    std::fill_n(host, size, 1);
    filled.open();
    return device_holds(data, 1, size);
  });
}

bool source_filled_by_download()
{
  return small_and_large([](int size) {
    const auto stream     = new_stream();
    const int* const ones = device_ints(1, size);
    int* const data       = device_ints(0, size);
    int* const host       = pinned_ints(0, size);
    check(cudaMemcpyAsync(host, ones, size * sizeof(int), cudaMemcpyDeviceToHost, stream));
    check(cudaMemcpyAsync(data, host, size * sizeof(int), cudaMemcpyHostToDevice, stream));
    return device_holds(data, 1, size) && host_holds(host, 1, size);
  });
}

//! A gate holds the host function back until the upload has been issued.
bool source_filled_by_host_function()
{
  return small_and_large([](int size) {
    const auto stream = new_stream();
    int* const data   = device_ints(0, size);
    host_range source{pinned_ints(0, size), size};
    const gate start;
    start.hold(stream);
    check(cudaLaunchHostFunc(stream, write_ones, &source));
    check(cudaMemcpyAsync(data, source.data, size * sizeof(int), cudaMemcpyHostToDevice, stream));
    start.open();
    return device_holds(data, 1, size);
  });
}

bool source_refilled_by_host_function()
{
  return small_and_large([](int size) {
    const auto stream = new_stream();
    int* const data   = device_ints(0, size);
    host_range source{pinned_ints(2, size), size};
    check(cudaMemcpyAsync(data, source.data, size * sizeof(int), cudaMemcpyHostToDevice, stream));
    check(cudaLaunchHostFunc(stream, write_ones, &source));
    return device_holds(data, 2, size) && host_holds(source.data, 1, size);
  });
}

bool kernel_signals_host()
{
  const auto stream        = new_stream();
  int* const answer        = pinned_ints(0);
  volatile int* const flag = pinned_ints(0);
  answer_and_signal<<<1, 1, 0, stream>>>(answer, flag);
  check(cudaGetLastError());
  while (*flag == 0)
  {
    std::this_thread::yield();
  }
  const bool is_right = host_holds(answer, 1, 1);
  check(cudaStreamSynchronize(stream));
  return is_right;
}
} // namespace

std::vector<program> pinned_memory_programs()
{
  return {
    {"launches_behind_gate", launches_behind_gate},
    {"source_filled_behind_gate", source_filled_behind_gate},
    {"source_filled_by_download", source_filled_by_download},
    {"source_filled_by_host_function", source_filled_by_host_function},
    {"source_refilled_by_host_function", source_refilled_by_host_function},
    {"kernel_signals_host", kernel_signals_host},
  };
}
} // namespace corpus
