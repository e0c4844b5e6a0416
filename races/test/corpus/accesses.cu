// Races between two kernels, by each kind of access and of memory.

#include <cuda_pipeline_primitives.h>

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
__device__ int setting;

__global__ void write_setting(int value)
{
  setting = value;
}

__global__ void read_setting(int* result)
{
  *result = setting;
}

//! Each thread writes one byte.
__global__ void set_bytes(char* data, unsigned stride)
{
  const unsigned index = ((blockIdx.x * blockDim.x) + threadIdx.x) * stride;
  data[index]          = 1;
}

__global__ void take_ticket(int* counter, int* ticket)
{
  *ticket = atomicAdd(counter, 1);
}

__global__ void copy_vectors(int4* to, const int4* from)
{
  to[threadIdx.x] = from[threadIdx.x];
}

__global__ void copy_through_shared(int* to, const int* from)
{
  __shared__ int staged[count];
  __pipeline_memcpy_async(&staged[threadIdx.x], &from[threadIdx.x], sizeof(int));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  to[threadIdx.x] = staged[threadIdx.x];
}

constexpr int all_bytes_set = 0x01010101;

bool read_after_write(bool mended)
{
  const fixture f;
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: read_after_write
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: read_after_write
  return device_holds(f.result, 1);
}

bool write_after_read(bool mended)
{
  const fixture f;
  copy<<<blocks, threads, 0, f.first>>>(f.result, f.data); // race: write_after_read
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  fill<<<blocks, threads, 0, f.second>>>(f.data, 1); // race: write_after_read
  return device_holds(f.result, 0) && device_holds(f.data, 1);
}

bool write_after_write(bool mended)
{
  const fixture f;
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: write_after_write
  if (mended)
  {
    check(cudaDeviceSynchronize());
  }
  fill<<<blocks, threads, 0, f.second>>>(f.data, 2); // race: write_after_write
  return device_holds(f.data, 2);
}

//! The twin's streams write the even and the odd bytes of the same words.
bool interleaved_bytes(bool mended)
{
  const fixture f;
  auto* const even = reinterpret_cast<char*>(f.data);
  set_bytes<<<1, 32, 0, f.first>>>(even, 2); // race: interleaved_bytes
  set_bytes<<<1, 32, 0, f.second>>>(mended ? even + 1 : even, 2); // race: interleaved_bytes
  return device_holds(f.data, all_bytes_set, 16);
}

//! The two ranges meet in the middle of a word.
bool one_byte_overlap(bool mended)
{
  const fixture f;
  auto* const start = reinterpret_cast<char*>(f.data);
  set_bytes<<<1, mended ? 101 : 102, 0, f.first>>>(start, 1); // race: one_byte_overlap
  set_bytes<<<1, 155, 0, f.second>>>(start + 101, 1); // race: one_byte_overlap
  return device_holds(f.data, all_bytes_set, 64);
}

//! Only the last int of the last 16-byte load is shared.
bool vector_load(bool mended)
{
  const fixture f;
  auto* const to         = reinterpret_cast<int4*>(f.result);
  const auto* const from = reinterpret_cast<const int4*>(f.data);
  fill<<<1, 1, 0, f.first>>>(f.data + (mended ? 128 : 127), 1, 1); // race: vector_load
  copy_vectors<<<1, 32, 0, f.second>>>(to, from); // race: vector_load
  return device_holds(f.result, 0);
}

bool atomic_and_plain(bool mended)
{
  const fixture f;
  take_ticket<<<1, 1, 0, f.first>>>(f.data, f.result); // race: atomic_and_plain
  if (mended)
  {
    take_ticket<<<1, 1, 0, f.second>>>(f.data, f.result + 1);
  }
  else
  {
    copy<<<1, 1, 0, f.second>>>(f.result + 1, f.data, 1); // race: atomic_and_plain
  }
  return device_holds(f.data, 2, 1);
}

//! The read is a cp.async instruction.
bool async_shared_copy(bool mended)
{
  const fixture f;
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: async_shared_copy
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy_through_shared<<<1, count, 0, f.second>>>(f.result, f.data); // race: async_shared_copy
  return device_holds(f.result, 1);
}

bool managed_memory(bool mended)
{
  const fixture f;
  int* managed = nullptr;
  check(cudaMallocManaged(&managed, bytes));
  fill<<<blocks, threads, 0, f.first>>>(managed, 1); // race: managed_memory
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, managed); // race: managed_memory
  return device_holds(f.result, 1);
}

//! The memory belongs to the module, and is not among the kernels' arguments.
bool device_variable(bool mended)
{
  const fixture f;
  write_setting<<<1, 1, 0, f.first>>>(1); // race: device_variable
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  read_setting<<<1, 1, 0, f.second>>>(f.result); // race: device_variable
  return device_holds(f.result, 1, 1);
}
} // namespace

std::vector<pair> access_pairs()
{
  return {
    {"read_after_write", read_after_write, hazard::read_after_write},
    {"write_after_read", write_after_read, hazard::write_after_read},
    {"write_after_write", write_after_write, hazard::write_after_write},
    {"interleaved_bytes", interleaved_bytes, hazard::write_after_write},
    {"one_byte_overlap", one_byte_overlap, hazard::write_after_write},
    {"vector_load", vector_load, hazard::read_after_write},
    {"atomic_and_plain", atomic_and_plain, hazard::read_after_write},
    {"async_shared_copy", async_shared_copy, hazard::read_after_write},
    {"managed_memory", managed_memory, hazard::read_after_write},
    {"device_variable", device_variable, hazard::read_after_write},
  };
}
} // namespace corpus
