#include "workloads.h"

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include <cublas_v2.h>

#include <functional>
#include <string>
#include <vector>

#include "../spin.cuh"
#include "../transpose.cuh"

namespace
{
constexpr int most_items = 1 << 26;
constexpr int block_size = 256;

__global__ void fill(float* values, int count)
{
  for (unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x; index < count; index += gridDim.x * blockDim.x)
  {
    values[index] = static_cast<float>((index * 2654435761U) >> 8U) / (1U << 24U);
  }
}

__global__ void axpy(float scale, const float* x, float* y, int count)
{
  for (unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x; index < count; index += gridDim.x * blockDim.x)
  {
    y[index] += scale * x[index];
  }
}

__global__ void stencil(const float* x, float* y)
{
  const unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x;
  y[index]             = x[index] + x[index + 1] + x[index + 2];
}

__global__ void multiply(float factor, float* out)
{
  auto value = static_cast<float>(threadIdx.x);
  for (int step = 0; step < 250; ++step)
  {
    value = (value * factor) + 1;
  }
  if (value < 0) // Never.
  {
    *out = value;
  }
}

__global__ void read_all(const float4* values, unsigned count, float* out)
{
  float sum = 0;
#pragma unroll 4
  for (unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x; index < count; index += gridDim.x * blockDim.x)
  {
    const float4 four = values[index];
    sum += four.x + four.y + four.z + four.w;
  }
  if (sum < 0) // Never.
  {
    *out = sum;
  }
}

// Pairs of bf16 numbers, of either sign and with random mantissas. A product draws more power on these than on zeros.
__global__ void fill_bf16(unsigned* pairs)
{
  const unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x;
  unsigned hash        = index * 2654435761U;
  hash                 = (hash ^ (hash >> 15U)) * 2246822519U;
  pairs[index]         = ((hash ^ (hash >> 13U)) & 0x807F807FU) | 0x3F003F00U;
}

struct large_argument
{
  float values[CUDART_VERSION >= 12010 ? 8000 : 1000]; // CUDA 12.0 allows only 4 KiB.
};

__global__ void copy_argument(const __grid_constant__ large_argument from, float* to)
{
  to[threadIdx.x] = from.values[threadIdx.x];
}

// CUPTI slows very large grids, and would be no reference for them.
int grid_for(int count)
{
  return std::min(count / block_size, 4096);
}

float* random_buffer()
{
  float* values = nullptr;
  bench::check(cudaMalloc(&values, most_items * sizeof(float)));
  fill<<<grid_for(most_items), block_size>>>(values, most_items);
  bench::check(cudaDeviceSynchronize());
  return values;
}

struct buffers
{
  float* x       = random_buffer();
  float* y       = random_buffer();
  float* scratch = random_buffer();
  float* unread  = random_buffer();
};

const buffers& shared_buffers()
{
  static const buffers all;
  return all;
}

void read(cudaStream_t stream, const float* values, double mebibytes)
{
  const auto count = static_cast<unsigned>(mebibytes * (1U << 20U) / sizeof(float4));
  read_all<<<1056, block_size, 0, stream>>>(reinterpret_cast<const float4*>(values), count, shared_buffers().y);
}

void check(cublasStatus_t status)
{
  if (status != CUBLAS_STATUS_SUCCESS)
  {
    throw std::runtime_error{cublasGetStatusString(status)};
  }
}

// Runs a spin kernel on each of two other streams, beside one on this.
auto fork_and_join()
{
  cudaStream_t sides[2] = {};
  cudaEvent_t event     = nullptr;
  bench::check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  for (cudaStream_t& side : sides)
  {
    bench::check(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  }
  return [=](cudaStream_t stream) {
    const auto order = [&](cudaStream_t first, cudaStream_t second) {
      bench::check(cudaEventRecord(event, first));
      bench::check(cudaStreamWaitEvent(second, event));
    };
    for (cudaStream_t side : sides)
    {
      order(stream, side);
      bench::spin(side, 20);
    }
    bench::spin(stream, 10);
    for (cudaStream_t side : sides)
    {
      order(side, stream);
    }
  };
}

struct workload
{
  std::string name;
  bool one_kernel;
  std::function<void(cudaStream_t)> launch;
};

std::vector<workload> make_workloads()
{
  float* const x       = shared_buffers().x;
  float* const y       = shared_buffers().y;
  float* const scratch = shared_buffers().scratch;

  std::vector<workload> all;
  for (const int microseconds : {1, 2, 5, 10, 30, 95, 300, 1000})
  {
    all.push_back({"spin " + std::to_string(microseconds) + " us", true, [=](cudaStream_t stream) {
                     bench::spin(stream, microseconds);
                   }});
  }
  const auto add = [&](const std::string& name, std::initializer_list<int> powers, bool one_kernel, auto launch) {
    for (const int power : powers)
    {
      all.push_back(
        {name + " 2^" + std::to_string(power), one_kernel, [=](cudaStream_t stream) { launch(1 << power, stream); }});
    }
  };
  add("axpy", {12, 18, 20, 22, 24, 26}, true, [=](int count, cudaStream_t stream) {
    axpy<<<grid_for(count), block_size, 0, stream>>>(0.5F, x, y, count);
  });
  const auto reduce = [=](int count, cudaStream_t stream) {
    std::size_t size = most_items;
    bench::check(cub::DeviceReduce::Sum(scratch, size, x, y, count, stream));
  };
  add("CUB reduce", {10}, true, reduce);
  add("CUB reduce", {20, 26}, false, reduce);
  add("CUB scan", {16, 22, 26}, false, [=](int count, cudaStream_t stream) {
    std::size_t size = most_items;
    bench::check(cub::DeviceScan::InclusiveSum(scratch, size, x, y, count, stream));
  });
  all.push_back({"5 spins of 2 us", false, [](cudaStream_t stream) {
                   for (int launch = 0; launch < 5; ++launch)
                   {
                     bench::spin(stream, 2);
                   }
                 }});
  all.push_back({"fork and join", false, fork_and_join()});
  all.push_back({std::to_string(sizeof(large_argument) / 1000) + " KB of arguments", false, [=](cudaStream_t stream) {
                   copy_argument<<<1, 32, 0, stream>>>(large_argument{}, scratch);
                 }});
  all.push_back({"cudaMallocAsync", false, [](cudaStream_t stream) {
                   void* memory = nullptr;
                   bench::check(cudaMallocAsync(&memory, 1 << 20, stream));
                   bench::spin(stream, 10);
                   bench::check(cudaFreeAsync(memory, stream));
                 }});
  add("memset bytes", {12, 24}, false, [=](int count, cudaStream_t stream) {
    bench::check(cudaMemsetAsync(scratch, 1, count, stream));
  });
  add("device copy bytes", {12, 24}, false, [=](int count, cudaStream_t stream) {
    bench::check(cudaMemcpyAsync(scratch, x, count, cudaMemcpyDeviceToDevice, stream));
  });
  void* pinned = nullptr;
  bench::check(cudaMallocHost(&pinned, 1 << 20));
  add("upload bytes", {12, 20}, false, [=](int count, cudaStream_t stream) {
    bench::check(cudaMemcpyAsync(scratch, pinned, count, cudaMemcpyHostToDevice, stream));
  });
  add("download bytes", {12, 20}, false, [=](int count, cudaStream_t stream) {
    bench::check(cudaMemcpyAsync(pinned, x, count, cudaMemcpyDeviceToHost, stream));
  });
  return all;
}

const std::vector<workload>& workloads()
{
  static const std::vector<workload> all = make_workloads();
  return all;
}
} // namespace

int workload_count()
{
  return static_cast<int>(workloads().size());
}

const char* workload_name(int index)
{
  return workloads().at(index).name.c_str();
}

bool workload_is_one_kernel(int index)
{
  return workloads().at(index).one_kernel;
}

void workload_launch(int index, cudaStream_t stream)
{
  workloads().at(index).launch(stream);
}

void workload_spin(cudaStream_t stream, double microseconds)
{
  bench::spin(stream, microseconds);
}

void workload_stencil(cudaStream_t stream, int blocks)
{
  workload_stencil_at(stream, blocks, 0);
}

void workload_stencil_at(cudaStream_t stream, int blocks, int mebibytes)
{
  const std::size_t offset = static_cast<std::size_t>(mebibytes) * (1U << 20U) / sizeof(float);
  stencil<<<blocks, 512, 0, stream>>>(shared_buffers().x + offset, shared_buffers().scratch + offset);
}

void workload_transpose(cudaStream_t stream)
{
  constexpr unsigned size = 512;
  bench::transpose<<<dim3{size / bench::tile, size / bench::tile}, dim3{bench::tile, 8}, 0, stream>>>(
    shared_buffers().x, shared_buffers().scratch, size);
}

void workload_arithmetic(cudaStream_t stream)
{
  multiply<<<128, block_size, 0, stream>>>(0.5F, shared_buffers().scratch);
}

void workload_read(cudaStream_t stream, double mebibytes)
{
  read(stream, shared_buffers().x, mebibytes);
}

void workload_evict(cudaStream_t stream)
{
  read(stream, shared_buffers().unread, 256);
}

void workload_product(cudaStream_t stream)
{
  constexpr int size    = 8192;
  constexpr int pairs   = size * size / 2;
  static unsigned* data = nullptr;
  static cublasHandle_t handle;
  if (data == nullptr)
  {
    bench::check(cudaMalloc(&data, 3 * sizeof(unsigned) * pairs));
    fill_bf16<<<2 * pairs / block_size, block_size, 0, stream>>>(data);
    check(cublasCreate(&handle));
  }
  const float one             = 1;
  const float zero            = 0;
  const unsigned* const right = data + pairs;
  unsigned* const product     = data + pairs + pairs;
  check(cublasSetStream(handle, stream));
  // clang-format off
  check(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, size, size, size, &one, data, CUDA_R_16BF, size, right, CUDA_R_16BF,
                     size, &zero, product, CUDA_R_16BF, size, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  // clang-format on
}
