// Copies, memsets and allocations.

#include "support.h"

#include <dlfcn.h>

#include <array>

namespace cases
{

extern "C" void upload_not_awaited(const setup& gpu)
{
  check(cuMemcpyHtoDAsync(gpu.data, gpu.pinned, 256, gpu.first)); // race: upload_not_awaited
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data)); // race: upload_not_awaited
  check(cuCtxSynchronize());
}

extern "C" void download_too_soon(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data, 256, 7)); // race: download_too_soon
  gpu.order_if_mended();
  check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, 256, gpu.second)); // race: download_too_soon
  check(cuCtxSynchronize());
  expect(!gpu.mended || gpu.pinned[255] == 7);
}

// A blocking copy to the host completes the legacy stream. One within the device does not.
extern "C" void blocking_copy(const setup& gpu)
{
  std::array<char, 256> host{};
  gpu.launch(nullptr, writes(gpu.data)); // race: blocking_copy
  check(gpu.mended ? cuMemcpyDtoH(host.data(), gpu.other, 256) : cuMemcpyDtoD(gpu.other + 256, gpu.other, 256));
  gpu.launch(gpu.first, reads(gpu.data)); // race: blocking_copy
}

extern "C" void blocking_upload(const setup& gpu)
{
  const std::array<char, 256> pageable{};
  check(cuMemcpyHtoD(gpu.data, gpu.mended ? gpu.pinned : pageable.data(), 256)); // race: blocking_upload
  gpu.launch(gpu.first, reads(gpu.data)); // race: blocking_upload
}

extern "C" void columns_of_2d_copy(const setup& gpu)
{
  CUDA_MEMCPY2D copy{}; // NOLINT(bugprone-invalid-enum-default-initialization)
  copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice     = gpu.other;
  copy.dstDevice     = gpu.data;
  copy.srcPitch      = 512;
  copy.dstPitch      = 512;
  copy.WidthInBytes  = gpu.mended ? 100 : 101;
  copy.Height        = 8;
  check(cuMemcpy2DAsync(&copy, gpu.first)); // race: columns_of_2d_copy
  check(cuMemsetD2D8Async(gpu.data + 100, 512, 0, 412, 8, gpu.second)); // race: columns_of_2d_copy
}

extern "C" void blocking_memset(const setup& gpu)
{
  check(cuMemsetD32(gpu.data, 0, 64)); // race: blocking_memset
  gpu.launch(gpu.first, writes(gpu.data + (gpu.mended ? 256 : 255))); // race: blocking_memset
}

extern "C" void use_before_allocation(const setup& gpu)
{
  CUdeviceptr memory = 0;
  check(cuMemAllocAsync(&memory, 256, gpu.first)); // race: use_before_allocation
  gpu.order_if_mended();
  gpu.launch(gpu.second, writes(memory)); // race: use_before_allocation
}

extern "C" void free_during_use(const setup& gpu)
{
  CUdeviceptr memory = 0;
  check(cuMemAllocAsync(&memory, 256, gpu.first));
  order(gpu.first, gpu.second);
  gpu.launch(gpu.first, writes(memory)); // race: free_during_use
  gpu.order_if_mended();
  check(cuMemFreeAsync(memory, gpu.second)); // race: free_during_use
}

extern "C" void free_completes_work(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data)); // race: free_completes_work
  check(cuMemFree(gpu.mended ? gpu.other : 0));
  gpu.launch(gpu.second, reads(gpu.data)); // race: free_completes_work
}

// The driver of CUDA 13.0 lacks this function.
extern "C" void copy_with_attributes(const setup& gpu)
{
  using function   = CUresult(CUdeviceptr, CUdeviceptr, std::size_t, CUmemcpyAttributes*, CUstream);
  auto* const copy = reinterpret_cast<function*>(dlsym(RTLD_DEFAULT, "cuMemcpyWithAttributesAsync"));
  CUmemcpyAttributes attributes{
    CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, {CU_MEM_LOCATION_TYPE_INVALID, 0}, {CU_MEM_LOCATION_TYPE_INVALID, 0}, 0};
  gpu.launch(gpu.first, writes(gpu.data));
  gpu.order_if_mended();
  check(copy(gpu.other, gpu.data, 256, &attributes, gpu.second));
}

extern "C" void displaced_by_known_race(const setup& gpu)
{
  CUfunction known = load_kernel("known");
  gpu.launch(gpu.first, writes(gpu.data));
  launch(known, gpu.first, writes(gpu.data));
  gpu.launch(gpu.second, reads(gpu.data));
}

} // namespace cases
