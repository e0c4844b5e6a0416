#include "gpu_limits.h"

#include "../../common/find_symbol.h"

#include <algorithm>
#include <cmath>

namespace stalls
{

gpu_limits gpu_limits::query()
{
  gpu_limits limits;
  decltype(&cuDeviceGetAttribute) attribute = nullptr;
  void* const driver                        = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (driver == nullptr || !common::find_symbol("cuDeviceGetAttribute", attribute, driver))
  {
    return limits;
  }
  attribute(&limits.generation_, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
  device next{};
  for (int index = 0;
       attribute(&next.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, index) == CUDA_SUCCESS
       && attribute(&next.threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, index) == CUDA_SUCCESS
       && attribute(&next.registers, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, index) == CUDA_SUCCESS
       && attribute(&next.shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, index)
            == CUDA_SUCCESS;
       ++index)
  {
    limits.devices_.push_back(next);
  }
  return limits;
}

number gpu_limits::share_of(const CUpti_ActivityKernel10& kernel) const
{
  if (kernel.deviceId >= devices_.size())
  {
    return whole_gpu;
  }
  const device& gpu    = devices_[kernel.deviceId];
  const double threads = static_cast<double>(kernel.blockX) * kernel.blockY * kernel.blockZ;
  const double shared  = static_cast<double>(kernel.staticSharedMemory) + kernel.dynamicSharedMemory;
  const double of_one  = std::max(
    {threads / gpu.threads, threads * kernel.registersPerThread / gpu.registers, shared / gpu.shared_bytes, 1.0 / 32});
  const double resident = std::max(std::floor(1 / of_one), 1.0) * gpu.multiprocessors;
  return std::lround(whole_gpu * std::min(static_cast<double>(blocks_of(kernel)) / resident, 1.0));
}

} // namespace stalls
