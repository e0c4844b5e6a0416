#include "workloads.h"

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include <functional>
#include <string>
#include <vector>

#include "../spin.cuh"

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

struct workload
{
  std::string name;
  bool one_kernel;
  std::function<void(cudaStream_t)> launch;
};

std::vector<workload> make_workloads()
{
  float* const x       = random_buffer();
  float* const y       = random_buffer();
  float* const scratch = random_buffer();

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
