// Kernels whose machine code the collector reads. Each takes the arguments of `touch`, reads one word and writes one.
// The scripted driver gives the read the address of the kernel's first load, and the write that of its first store.

#include "touch.h"

using scripted::touch_arguments;

__constant__ int first_table[64];
__constant__ int second_table[64];
__device__ int launches;

namespace
{

__device__ void store(const touch_arguments& given, int value)
{
  if (given.write_bytes != 0)
  {
    *reinterpret_cast<int*>(given.write) = value;
  }
}

// The compiler moves no such statement past a grid wait.
__device__ int load(const touch_arguments& given)
{
  int value = 0;
  if (given.read_bytes != 0)
  {
    asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(given.read) : "memory"); // kernel line: load
  }
  return value;
}

} // namespace

extern "C" __global__ void plain(touch_arguments given)
{
  store(given, load(given));
}

extern "C" __global__ void never_waits(touch_arguments given)
{
  cudaTriggerProgrammaticLaunchCompletion();
  store(given, load(given));
}

extern "C" __global__ void waits_first(touch_arguments given)
{
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
  store(given, load(given));
}

extern "C" __global__ void loads_first(touch_arguments given)
{
  const int value = load(given);
  __syncthreads();
  cudaGridDependencySynchronize();
  store(given, value);
}

extern "C" __global__ void waits_if_filled(touch_arguments given)
{
  if (given.fill != 0)
  {
    cudaGridDependencySynchronize();
  }
  store(given, load(given));
}

// The word that it reads is the offset of the one that it writes.
extern "C" __global__ void scatters(touch_arguments given)
{
  *reinterpret_cast<int*>(given.write + load(given)) = 1;
}

// It fills the words from `write` to `read`. The scripted driver takes the sizes instead.
extern "C" __global__ void fills_range(touch_arguments given)
{
  for (std::uint64_t at = given.write; at < given.read; at += sizeof(int))
  {
    *reinterpret_cast<int*>(at) = 1;
  }
}

extern "C" __global__ void points_to_table(touch_arguments given)
{
  const int* const table = given.read != 0 ? reinterpret_cast<const int*>(given.read) : first_table;
  store(given, table[threadIdx.x]);
}

extern "C" __global__ void counts_launches(touch_arguments given)
{
  store(given, ++launches);
}

extern "C" __global__ void reads_second_table(touch_arguments given)
{
  *reinterpret_cast<int*>(given.write) = second_table[threadIdx.x];
}
