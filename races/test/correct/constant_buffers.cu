// Double buffering in __constant__ memory: one variable is filled while a kernel reads its neighbour.

#include <array>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
__constant__ int front_term;
__constant__ int back_term;
__constant__ int front_table[count];
__constant__ int back_table[count];

__global__ void add_front_term(int* sums)
{
  sums[threadIdx.x] += front_term;
}

__global__ void add_back_term(int* sums)
{
  sums[threadIdx.x] += back_term;
}

__global__ void add_front_table(int* sums)
{
  sums[threadIdx.x] += front_table[threadIdx.x];
}

__global__ void add_back_table(int* sums)
{
  sums[threadIdx.x] += back_table[threadIdx.x];
}

struct buffer
{
  const void* symbol;
  void (*reader)(int* sums);
  cudaEvent_t read = new_event();
};

//! One stream uploads and the other computes. An upload waits only for the last kernel that read its own variable.
bool double_buffers(const std::array<buffer, 2>& buffers, std::size_t size)
{
  constexpr int steps = 6;
  const fixture f;
  std::array<const int*, steps> terms{};
  for (int step = 0; step < steps; ++step)
  {
    terms[step] = pinned_ints(step + 1);
  }
  const cudaLaunchConfig_t launch{dim3{1}, dim3{count}, 0, f.second, nullptr, 0};
  for (int step = 0; step < steps; ++step)
  {
    const buffer& current = buffers[step % 2];
    check(cudaStreamWaitEvent(f.first, current.read));
    check(cudaMemcpyToSymbolAsync(current.symbol, terms[step], size, 0, cudaMemcpyHostToDevice, f.first));
    wait_for(f.second, f.first);
    check(cudaLaunchKernelEx(&launch, current.reader, f.result));
    check(cudaEventRecord(current.read, f.second));
  }
  return device_holds(f.result, steps * (steps + 1) / 2);
}

bool constant_double_buffered_scalars()
{
  return double_buffers({buffer{&front_term, add_front_term}, buffer{&back_term, add_back_term}}, sizeof(int));
}

bool constant_double_buffered_tables()
{
  return double_buffers({buffer{&front_table, add_front_table}, buffer{&back_table, add_back_table}}, bytes);
}
} // namespace

std::vector<program> constant_buffer_programs()
{
  return {
    {"constant_double_buffered_scalars", constant_double_buffered_scalars},
    {"constant_double_buffered_tables", constant_double_buffered_tables},
  };
}
} // namespace corpus
