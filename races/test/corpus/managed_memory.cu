// The host against work on managed memory. Its accesses are volatile, so that each stays on its line.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

#include <thrust/execution_policy.h>
#include <thrust/sequence.h>

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
constexpr int ints_per_mib   = (1 << 20) / sizeof(int);
constexpr unsigned wide_grid = 1024;

__managed__ int squares[threads];

struct span
{
  int* data;
  int size;
};

__global__ void append_index(int* size, int* list)
{
  list[atomicAdd(size, 1) % count] = static_cast<int>(threadIdx.x);
}

__global__ void count_unless_negative(int* sum, volatile int* error, int value)
{
  if (value < 0)
  {
    *error = 1;
  }
  atomicAdd(sum, 1);
}

__global__ void fill_and_fence(int* data)
{
  data[threadIdx.x] = 1;
  __threadfence_system();
}

__global__ void store_squares()
{
  squares[threadIdx.x] = static_cast<int>(threadIdx.x * threadIdx.x);
}

__global__ void fill_span(const span* target, int value)
{
  for (auto index = static_cast<int>(threadIdx.x); index < target->size; index += static_cast<int>(blockDim.x))
  {
    target->data[index] = value;
  }
}

__global__ void add_up(int* sum, const int* terms)
{
  atomicAdd(sum, terms[threadIdx.x]);
}

bool managed_read_early(bool mended)
{
  constexpr int size             = 32 * ints_per_mib;
  const auto stream              = new_stream();
  int* const data                = managed_ints(0, size);
  const volatile int* const view = data;
  fill<<<wide_grid, threads, 0, stream>>>(data, 1, size); // race: managed_read_early
  synchronize_if(mended, stream);
  const int seen = view[size - 1]; // race: managed_read_early
  check(cudaDeviceSynchronize());
  return seen == 1;
}

//! Reading the kernel's input is no race, and must not end the watch.
bool managed_input_changed(bool mended)
{
  constexpr int size       = 3 * ints_per_mib;
  const auto stream        = new_stream();
  int* const result        = device_ints(0, size);
  int* const input         = managed_ints(1, size);
  volatile int* const view = input;
  copy<<<wide_grid, threads, 0, stream>>>(result, input, size); // race: managed_input_changed
  const int before = view[size / 2];
  synchronize_if(mended, stream);
  view[size / 2] = before + 1; // race: managed_input_changed
  return device_holds(result, 1, size);
}

//! The launch is on the default stream, and the host waits for an event that it recorded too early.
bool managed_overwritten(bool mended)
{
  const auto filled        = new_event();
  int* const data          = managed_ints(0);
  volatile int* const view = data;
  check(cudaEventRecord(filled));
  fill<<<blocks, threads>>>(data, 1); // race: managed_overwritten
  if (mended)
  {
    check(cudaEventRecord(filled));
  }
  check(cudaEventSynchronize(filled));
  view[7] = 2; // race: managed_overwritten
  check(cudaDeviceSynchronize());
  return view[0] == 1 && view[7] == 2;
}

//! The driver puts such small allocations on one page. The host rightly uses those on either side of the kernel's.
bool managed_shared_page(bool mended)
{
  constexpr int size             = 16;
  const auto stream              = new_stream();
  volatile int* const before     = managed_ints(2, size);
  int* const data                = managed_ints(0, size);
  volatile int* const after      = managed_ints(0, size);
  const volatile int* const view = data;
  fill<<<1, size, 0, stream>>>(data, 1, size); // race: managed_shared_page
  after[0] = before[size - 1];
  synchronize_if(mended, stream);
  const int seen = view[3]; // race: managed_shared_page
  check(cudaDeviceSynchronize());
  return seen == 1 && after[0] == 2;
}

//! The memory is neither allocated by a call nor passed to the kernel.
bool managed_variable(bool mended)
{
  require_concurrent_managed_access();
  const auto stream              = new_stream();
  const volatile int* const view = squares;
  store_squares<<<1, threads, 0, stream>>>(); // race: managed_variable
  synchronize_if(mended, stream);
  const int seen = view[5]; // race: managed_variable
  check(cudaDeviceSynchronize());
  return seen == 25;
}

//! No argument of the kernel points into the memory that it writes.
bool managed_behind_pointer(bool mended)
{
  const auto stream = new_stream();
  span* target      = nullptr;
  check(cudaMallocManaged(&target, sizeof(span)));
  *target                        = {managed_ints(0, large_count), large_count};
  const volatile int* const view = target->data;
  fill_span<<<1, threads, 0, stream>>>(target, 1); // race: managed_behind_pointer
  synchronize_if(mended, stream);
  const int seen = view[middle]; // race: managed_behind_pointer
  check(cudaDeviceSynchronize());
  return seen == 1;
}

bool managed_atomic_sum(bool mended)
{
  const auto stream              = new_stream();
  const int* const ones          = device_ints(1);
  int* const sum                 = managed_ints(0, 1);
  const volatile int* const view = sum;
  add_up<<<1, count, 0, stream>>>(sum, ones); // race: managed_atomic_sum
  synchronize_if(mended, stream);
  const int seen = *view; // race: managed_atomic_sum
  check(cudaDeviceSynchronize());
  return seen == count;
}

//! The kernel uses the result of its atomic operation, but does not wait for the host with it.
bool managed_counter_reset(bool mended)
{
  const fixture f;
  int* const size          = managed_ints(0, 1);
  volatile int* const view = size;
  append_index<<<1, count, 0, f.first>>>(size, f.data); // race: managed_counter_reset
  synchronize_if(mended, f.first);
  *view = 0; // race: managed_counter_reset
  return device_holds(size, 0, 1);
}

//! A volatile store that does not run makes no flag of the sum.
bool managed_sum_beside_error_flag(bool mended)
{
  const fixture f;
  int* const sum                 = managed_ints(0, 1);
  const volatile int* const view = sum;
  count_unless_negative<<<1, count, 0, f.first>>>(sum, f.data, 1); // race: managed_sum_beside_error_flag
  synchronize_if(mended, f.first);
  return *view == count; // race: managed_sum_beside_error_flag
}

bool managed_fence_without_flag(bool mended)
{
  const auto stream              = new_stream();
  int* const data                = managed_ints(0);
  const volatile int* const view = data;
  fill_and_fence<<<1, count, 0, stream>>>(data); // race: managed_fence_without_flag
  synchronize_if(mended, stream);
  return view[5] == 1; // race: managed_fence_without_flag
}

//! The early access is made inside the C library.
bool managed_to_memcpy(bool mended)
{
  const auto stream = new_stream();
  int* const data   = managed_ints(0, large_count);
  std::vector<int> saved(large_count);
  fill<<<blocks, threads, 0, stream>>>(data, 1, large_count); // race: managed_to_memcpy
  synchronize_if(mended, stream);
  std::memcpy(saved.data(), data, large_bytes); // race: managed_to_memcpy
  check(cudaDeviceSynchronize());
  return host_holds(saved.data(), 1, large_count);
}

//! The C library passes so large a buffer straight to the system call, which must still succeed.
bool managed_to_fwrite(bool mended)
{
  const auto stream     = new_stream();
  std::FILE* const file = std::tmpfile();
  int* const data       = managed_ints(0, large_count);
  check(file == nullptr);
  fill<<<blocks, threads, 0, stream>>>(data, 1, large_count); // race: managed_to_fwrite
  synchronize_if(mended, stream);
  const auto written = std::fwrite(data, 1, large_bytes, file); // race: managed_to_fwrite
  check(written != large_bytes);
  check(cudaDeviceSynchronize());
  std::vector<int> saved(large_count);
  check(std::fseek(file, 0, SEEK_SET));
  return std::fread(saved.data(), 1, large_bytes, file) == large_bytes && host_holds(saved.data(), 1, large_count);
}

bool managed_wrong_stream(bool mended)
{
  const fixture f;
  int* const data                = managed_ints(0);
  const volatile int* const view = data;
  fill<<<blocks, threads, 0, f.first>>>(data, 1); // race: managed_wrong_stream
  fill<<<blocks, threads, 0, f.second>>>(f.data, 1);
  check(cudaStreamSynchronize(mended ? f.first : f.second));
  const int seen = view[count / 2]; // race: managed_wrong_stream
  return device_holds(f.data, 1) && seen == 1;
}

//! The host waits for the first launch of the graph, but not for the second.
bool managed_in_graph(bool mended)
{
  const auto stream              = new_stream();
  int* const data                = managed_ints(0, large_count);
  const volatile int* const view = data;
  begin_capture(stream);
  increment<<<blocks, threads, 0, stream>>>(data, large_count); // race: managed_in_graph
  const auto graph = instantiate(end_capture(stream));
  check(cudaGraphLaunch(graph, stream));
  check(cudaStreamSynchronize(stream));
  const int first = view[middle];
  check(cudaGraphLaunch(graph, stream));
  synchronize_if(mended, stream);
  const int second = view[middle]; // race: managed_in_graph
  check(cudaDeviceSynchronize());
  return first == 1 && second == 2;
}

bool managed_memset(bool mended)
{
  constexpr int size             = ints_per_mib;
  const auto stream              = new_stream();
  int* const data                = managed_ints(1, size);
  const volatile int* const view = data;
  check(cudaMemsetAsync(data, 0, size * sizeof(int), stream)); // race: managed_memset
  synchronize_if(mended, stream);
  const int seen = view[size / 2]; // race: managed_memset
  check(cudaDeviceSynchronize());
  return seen == 0;
}

bool managed_copy_target(bool mended)
{
  const auto stream              = new_stream();
  const int* const ones          = device_ints(1);
  int* const data                = managed_ints(0);
  const volatile int* const view = data;
  check(cudaMemcpyAsync(data, ones, bytes, cudaMemcpyDefault, stream)); // race: managed_copy_target
  synchronize_if(mended, stream);
  const int seen = view[count - 1]; // race: managed_copy_target
  check(cudaDeviceSynchronize());
  return seen == 1;
}

bool managed_copy_source(bool mended)
{
  const auto stream        = new_stream();
  int* const result        = device_ints(0, large_count);
  int* const data          = managed_ints(1, large_count);
  volatile int* const view = data;
  check(cudaMemcpyAsync(result, data, large_bytes, cudaMemcpyDefault, stream)); // race: managed_copy_source
  synchronize_if(mended, stream);
  view[middle] = 2; // race: managed_copy_source
  return device_holds(result, 1, large_count);
}

//! The host rightly fills its own part, and then reads the kernel's last int, which is on a page that they share.
bool managed_past_own_half(bool mended)
{
  constexpr int boundary         = middle + 37;
  const auto stream              = new_stream();
  int* const data                = managed_ints(0, large_count);
  const volatile int* const view = data;
  fill<<<blocks, threads, 0, stream>>>(data, 1, boundary); // race: managed_past_own_half
  std::fill(data + boundary, data + large_count, 1);
  synchronize_if(mended, stream);
  const int seen = view[boundary - 1]; // race: managed_past_own_half
  check(cudaDeviceSynchronize());
  return seen == 1 && host_holds(data, 1, large_count);
}

bool managed_driver_api(bool mended)
{
  require_concurrent_managed_access();
  const auto stream   = new_stream();
  const auto launch   = DRIVER(cuLaunchKernel);
  CUfunction kernel   = nullptr;
  CUdeviceptr address = 0;
  int value           = 1;
  int size            = count;
  check(cudaGetFuncBySymbol(&kernel, reinterpret_cast<const void*>(fill)));
  check(DRIVER(cuMemAllocManaged)(&address, bytes, CU_MEM_ATTACH_GLOBAL));
  const auto* const view = reinterpret_cast<const volatile int*>(address);
  std::array<void*, 3> arguments{&address, &value, &size};
  check(launch(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments.data(), nullptr)); // race: managed_driver_api
  if (mended)
  {
    check(DRIVER(cuStreamSynchronize)(stream));
  }
  const int seen = view[0]; // race: managed_driver_api
  check(cudaDeviceSynchronize());
  return seen == 1;
}

//! Thrust's default policy waits for its kernel, and par_nosync does not.
bool managed_thrust_nosync(bool mended)
{
  constexpr int size             = 4 * ints_per_mib;
  const auto stream              = new_stream();
  int* const data                = managed_ints(0, size);
  const volatile int* const view = data;
  thrust::sequence(thrust::cuda::par_nosync.on(stream), data, data + size); // race: managed_thrust_nosync
  synchronize_if(mended, stream);
  const int seen = view[size / 2]; // race: managed_thrust_nosync
  check(cudaDeviceSynchronize());
  return seen == size / 2;
}
} // namespace

std::vector<pair> managed_memory_pairs()
{
  return {
    {"managed_read_early", managed_read_early, hazard::read_after_write},
    {"managed_input_changed", managed_input_changed, hazard::write_after_read},
    {"managed_overwritten", managed_overwritten, hazard::write_after_write},
    {"managed_shared_page", managed_shared_page, hazard::read_after_write},
    {"managed_variable", managed_variable, hazard::read_after_write},
    {"managed_behind_pointer", managed_behind_pointer, hazard::read_after_write},
    {"managed_atomic_sum", managed_atomic_sum, hazard::read_after_write},
    {"managed_to_memcpy", managed_to_memcpy, hazard::read_after_write},
    {"managed_to_fwrite", managed_to_fwrite, hazard::read_after_write},
    {"managed_wrong_stream", managed_wrong_stream, hazard::read_after_write},
    {"managed_in_graph", managed_in_graph, hazard::read_after_write},
    {"managed_memset", managed_memset, hazard::read_after_write},
    {"managed_copy_target", managed_copy_target, hazard::read_after_write},
    {"managed_copy_source", managed_copy_source, hazard::write_after_read},
    {"managed_past_own_half", managed_past_own_half, hazard::read_after_write},
    {"managed_counter_reset", managed_counter_reset, hazard::write_after_write},
    {"managed_sum_beside_error_flag", managed_sum_beside_error_flag, hazard::read_after_write},
    {"managed_fence_without_flag", managed_fence_without_flag, hazard::read_after_write},
    {"managed_driver_api", managed_driver_api, hazard::read_after_write},
    {"managed_thrust_nosync", managed_thrust_nosync, hazard::read_after_write},
  };
}
} // namespace corpus
