// The host rightly works on managed memory beside a kernel, or in a function that the stream orders.

#include <algorithm>
#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
//! The kernel's part of a large buffer ends in the middle of a page, and of a vector register's width.
constexpr int kernel_part = middle + 37;
constexpr int host_part   = large_count - kernel_part;

__global__ void increment_even(int* data)
{
  const std::size_t pair_index = (blockIdx.x * blockDim.x) + threadIdx.x;
  ++data[2 * pair_index];
}

void increment_on_host(int* data, int size)
{
  std::for_each(data, data + size, [](int& value) { ++value; });
}

void increment_all(void* data)
{
  increment_on_host(static_cast<int*>(data), large_count);
}

//! The two sides swap their parts in every round.
bool managed_other_half()
{
  constexpr int rounds = 6;
  const auto stream    = new_stream();
  int* const data      = managed_ints(0, large_count);
  for (int round = 0; round < rounds; round += 2)
  {
    increment<<<blocks, threads, 0, stream>>>(data, kernel_part);
    increment_on_host(data + kernel_part, host_part);
    check(cudaStreamSynchronize(stream));
    increment<<<blocks, threads, 0, stream>>>(data + kernel_part, host_part);
    increment_on_host(data, kernel_part);
    check(cudaStreamSynchronize(stream));
  }
  return host_holds(data, rounds, large_count);
}

//! The C library's accesses are wider than an int, and begin right after the kernel's part.
bool managed_other_half_by_memcpy()
{
  const auto stream = new_stream();
  int* const data   = managed_ints(0, large_count);
  const std::vector<int> ones(host_part, 1);
  std::vector<int> saved(host_part);
  increment<<<blocks, threads, 0, stream>>>(data, kernel_part);
  std::memcpy(data + kernel_part, ones.data(), host_part * sizeof(int));
  check(cudaGetLastError()); // The compiler must now read the ints again.
  std::memcpy(saved.data(), data + kernel_part, host_part * sizeof(int));
  check(cudaStreamSynchronize(stream));
  return saved == ones && host_holds(data, 1, large_count);
}

bool managed_interleaved()
{
  const auto stream        = new_stream();
  int* const data          = managed_ints(0, large_count);
  volatile int* const view = data;
  increment_even<<<middle / threads, threads, 0, stream>>>(data);
  for (int index = 1; index < large_count; index += 2)
  {
    view[index] = 1;
  }
  check(cudaStreamSynchronize(stream));
  return host_holds(data, 1, large_count);
}

bool managed_both_read()
{
  const auto stream      = new_stream();
  const int* const input = managed_ints(1, large_count);
  int* const result      = managed_ints(0, large_count);
  copy<<<blocks, threads, 0, stream>>>(result, input, large_count);
  const bool is_input_right = host_holds(input, 1, large_count);
  check(cudaStreamSynchronize(stream));
  return is_input_right && host_holds(result, 1, large_count);
}

//! The host reads each half as soon as its own stream has ended.
bool managed_halves_on_two_streams()
{
  const fixture f;
  int* const data = managed_ints(0, large_count);
  increment<<<blocks, threads, 0, f.first>>>(data, kernel_part);
  increment<<<blocks, threads, 0, f.second>>>(data + kernel_part, host_part);
  check(cudaStreamSynchronize(f.first));
  const bool is_first_right = host_holds(data, 1, kernel_part);
  check(cudaStreamSynchronize(f.second));
  return is_first_right && host_holds(data + kernel_part, 1, host_part);
}

void increment_three_times(int* data, cudaStream_t stream)
{
  increment<<<blocks, threads, 0, stream>>>(data, large_count);
  check(cudaLaunchHostFunc(stream, increment_all, data));
  increment<<<blocks, threads, 0, stream>>>(data, large_count);
}

//! A gate holds the host function back until the kernel after it has been issued. The second time there is no gate.
bool managed_host_function()
{
  const auto stream = new_stream();
  int* const data   = managed_ints(0, large_count);
  const gate start;
  load_kernels();
  start.hold(stream);
  increment_three_times(data, stream);
  start.open();
  check(cudaStreamSynchronize(stream));
  increment_three_times(data, stream);
  check(cudaStreamSynchronize(stream));
  return host_holds(data, 6, large_count);
}

bool managed_host_node()
{
  const auto stream = new_stream();
  int* const data   = managed_ints(0, large_count);
  begin_capture(stream);
  increment_three_times(data, stream);
  const auto graph = instantiate(end_capture(stream));
  for (int launch = 0; launch < 3; ++launch)
  {
    check(cudaGraphLaunch(graph, stream));
  }
  check(cudaStreamSynchronize(stream));
  return host_holds(data, 9, large_count);
}

//! Writes the ints to a file, and reads them from it into other memory. A protected page would fail either call.
bool copy_through_file(int* to, const int* from, int size)
{
  const int file    = memfd_create("race_correct", 0);
  const auto length = static_cast<ssize_t>(size * sizeof(int));
  return write(file, from, length) == length && lseek(file, 0, SEEK_SET) == 0 && read(file, to, length) == length;
}

bool managed_system_calls_after_wait()
{
  const auto stream = new_stream();
  int* const data   = managed_ints(0, large_count);
  int* const other  = managed_ints(5, large_count);
  increment<<<blocks, threads, 0, stream>>>(data, large_count);
  increment<<<blocks, threads, 0, stream>>>(other, large_count);
  check(cudaStreamSynchronize(stream));
  return copy_through_file(other, data, large_count) && host_holds(other, 1, large_count);
}

bool managed_system_calls_on_other_half()
{
  const auto stream = new_stream();
  int* const data   = managed_ints(0, large_count);
  const std::vector<int> ones(host_part, 1);
  std::vector<int> saved(host_part);
  increment<<<blocks, threads, 0, stream>>>(data, kernel_part);
  const bool have_calls_succeeded = copy_through_file(data + kernel_part, ones.data(), host_part)
                                 && copy_through_file(saved.data(), data + kernel_part, host_part);
  check(cudaStreamSynchronize(stream));
  return have_calls_succeeded && saved == ones && host_holds(data, 1, large_count);
}
} // namespace

std::vector<program> managed_sharing_programs()
{
  return {
    {"managed_other_half", managed_other_half},
    {"managed_other_half_by_memcpy", managed_other_half_by_memcpy},
    {"managed_interleaved", managed_interleaved},
    {"managed_both_read", managed_both_read},
    {"managed_halves_on_two_streams", managed_halves_on_two_streams},
    {"managed_host_function", managed_host_function},
    {"managed_host_node", managed_host_node},
    {"managed_system_calls_after_wait", managed_system_calls_after_wait},
    {"managed_system_calls_on_other_half", managed_system_calls_on_other_half},
  };
}
} // namespace corpus
