// Kernels that read __constant__ memory, against the copies that fill it.

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
constexpr auto from_host = cudaMemcpyHostToDevice;
constexpr auto from_gpu  = cudaMemcpyDeviceToDevice;

__constant__ int scale;
__constant__ int table[count];
__constant__ int two_rows[2][threads];

__global__ void read_scale(int* to)
{
  to[threadIdx.x] = scale;
}

__global__ void read_table(int* to)
{
  to[threadIdx.x] = table[threadIdx.x];
}

__global__ void read_row(int* to, int row)
{
  to[threadIdx.x] = two_rows[row][threadIdx.x];
}

//! The twin fills another variable. The compiler adds this one's offset to the index, in a uniform register.
bool constant_row(bool mended)
{
  const fixture f;
  void* target = nullptr;
  check(mended ? cudaGetSymbolAddress(&target, table) : cudaGetSymbolAddress(&target, two_rows));
  check(cudaMemcpyAsync(target, f.data, mended ? bytes : sizeof two_rows, from_gpu, f.first)); // race: constant_row
  read_row<<<1, threads, 0, f.second>>>(f.result, 1); // race: constant_row
  return device_holds(f.result, 0);
}

bool constant_scalar(bool mended)
{
  const fixture f;
  const int* const one = pinned_ints(1, 1);
  check(cudaMemcpyToSymbolAsync(scale, one, sizeof(int), 0, from_host, f.first)); // race: constant_scalar
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  read_scale<<<1, count, 0, f.second>>>(f.result); // race: constant_scalar
  return device_holds(f.result, 1);
}

//! The index is not known, but the copy covers every entry.
bool constant_table(bool mended)
{
  const fixture f;
  const int* const ones = device_ints(1);
  check(cudaMemcpyToSymbolAsync(table, ones, bytes, 0, from_gpu, f.first)); // race: constant_table
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  read_table<<<1, count, 0, f.second>>>(f.result); // race: constant_table
  return device_holds(f.result, 1);
}

//! Each stream sets the variable for its own launch, as two callers of one library would.
bool constant_overwritten(bool mended)
{
  const fixture f;
  const int one = 1;
  const int two = 2;
  check(cudaMemcpyToSymbolAsync(scale, &one, sizeof one, 0, from_host, f.first));
  wait_for(f.second, f.first);
  read_scale<<<1, count, 0, f.first>>>(f.data); // race: constant_overwritten
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  check(cudaMemcpyToSymbolAsync(scale, &two, sizeof two, 0, from_host, f.second)); // race: constant_overwritten
  read_scale<<<1, count, 0, f.second>>>(f.result);
  return device_holds(f.data, 1) && device_holds(f.result, 2);
}

bool constant_graph_branches(bool mended)
{
  const fixture f;
  const int* const ones = device_ints(1);
  begin_capture(f.first);
  wait_for(f.second, f.first);
  check(cudaMemcpyToSymbolAsync(table, ones, bytes, 0, from_gpu, f.first)); // race: constant_graph_branches
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  read_table<<<1, count, 0, f.second>>>(f.result); // race: constant_graph_branches
  wait_for(f.first, f.second);
  check(cudaGraphLaunch(instantiate(end_capture(f.first)), f.first));
  return device_holds(f.result, 1);
}

//! The variable is how the program passes a new value to a graph.
bool constant_then_graph(bool mended)
{
  const fixture f;
  const int* const one = pinned_ints(1, 1);
  begin_capture(f.second);
  read_scale<<<1, count, 0, f.second>>>(f.result); // race: constant_then_graph
  const auto graph = instantiate(end_capture(f.second));
  check(cudaMemcpyToSymbolAsync(scale, one, sizeof(int), 0, from_host, f.first)); // race: constant_then_graph
  check(cudaGraphLaunch(graph, mended ? f.first : f.second));
  return device_holds(f.result, 1);
}

//! The checker cannot see which entries the kernel reads, and the copy fills only the upper half.
bool constant_table_part(bool mended)
{
  constexpr int half           = count / 2;
  constexpr std::size_t offset = half * sizeof(int);
  const fixture f;
  const int* const ones = device_ints(1);
  check(cudaMemcpyToSymbolAsync(table, ones, bytes - offset, offset, from_gpu, f.first)); // race: constant_table_part
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  read_table<<<1, count, 0, f.second>>>(f.result); // race: constant_table_part
  return device_holds(f.result, 0, half) && device_holds(f.result + half, 1, half);
}
} // namespace

std::vector<pair> constant_memory_pairs()
{
  return {
    {"constant_scalar", constant_scalar, hazard::read_after_write},
    {"constant_table", constant_table, hazard::read_after_write},
    {"constant_row", constant_row, hazard::read_after_write},
    {"constant_overwritten", constant_overwritten, hazard::write_after_read},
    {"constant_graph_branches", constant_graph_branches, hazard::read_after_write},
    {"constant_then_graph", constant_then_graph, hazard::read_after_write},
    {"constant_table_part", constant_table_part, hazard::read_after_write, certainty::possible},
  };
}
} // namespace corpus
