// Long graphs with a copy or a memset between each two kernels, as PyTorch's have.

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
constexpr int last_kernel = 199;

struct scratch_memory
{
  int* target       = device_ints(0);
  const int* source = device_ints(1);
  const int* pinned = pinned_ints(1);
};

void add_copy(const scratch_memory& scratch, cudaStream_t stream)
{
  check(cudaMemcpyAsync(scratch.target, scratch.source, bytes, cudaMemcpyDeviceToDevice, stream));
}

void add_upload(const scratch_memory& scratch, cudaStream_t stream)
{
  check(cudaMemcpyAsync(scratch.target, scratch.pinned, bytes, cudaMemcpyHostToDevice, stream));
}

void add_memset(const scratch_memory& scratch, cudaStream_t stream)
{
  check(cudaMemsetAsync(scratch.target, 1, bytes, stream));
}

void add_unaligned_memset(const scratch_memory& scratch, cudaStream_t stream)
{
  check(cudaMemsetAsync(reinterpret_cast<char*>(scratch.target) + 1, 1, bytes - 3, stream));
}

void add_2d_memset(const scratch_memory& scratch, cudaStream_t stream)
{
  check(cudaMemset2DAsync(scratch.target, 512, 1, 50, 8, stream));
}

__global__ void add_ends(int* sum, const int* data)
{
  *sum = data[0] + data[last_kernel];
}

//! Each kernel writes an int of its own. The reader races with the first and with the last.
template <auto AddNode>
bool mixed_graph(bool mended)
{
  const fixture f;
  const scratch_memory scratch;
  begin_capture(f.first);
  fill<<<1, 1, 0, f.first>>>(f.data, 1, 1); // race: mixed_graph
  for (int kernel = 1; kernel < last_kernel; ++kernel)
  {
    AddNode(scratch, f.first);
    fill<<<1, 1, 0, f.first>>>(f.data + kernel, 1, 1);
  }
  AddNode(scratch, f.first);
  fill<<<1, 1, 0, f.first>>>(f.data + last_kernel, 1, 1); // race: mixed_graph
  check(cudaGraphLaunch(instantiate(end_capture(f.first)), f.first));
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  add_ends<<<1, 1, 0, f.second>>>(f.result, f.data); // race: mixed_graph
  return device_holds(f.result, 2, 1) && device_holds(f.data, 1, last_kernel + 1);
}
} // namespace

std::vector<pair> mixed_graph_pairs()
{
  return {
    {"mixed_graph-copies", mixed_graph<add_copy>, hazard::read_after_write},
    {"mixed_graph-uploads", mixed_graph<add_upload>, hazard::read_after_write},
    {"mixed_graph-memsets", mixed_graph<add_memset>, hazard::read_after_write},
    {"mixed_graph-unaligned_memsets", mixed_graph<add_unaligned_memset>, hazard::read_after_write},
    {"mixed_graph-2d_memsets", mixed_graph<add_2d_memset>, hazard::read_after_write},
  };
}
} // namespace corpus
