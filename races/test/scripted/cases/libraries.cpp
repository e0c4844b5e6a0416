// Libraries that poll for their own housekeeping, and NCCL's collectives. Each case also makes the reuse that the
// library's query is for, which must not be reported.

#include "../libraries/libraries.h"
#include "support.h"

namespace cases
{
namespace
{

constexpr const char* collective_name = "ncclDevKernel_AllReduce";

at::HostAllocator& pinned_allocator()
{
  return *at::getHostAllocator(c10::DeviceType::CUDA);
}

} // namespace

extern "C" void device_allocator_polls(const setup& gpu)
{
  const CUdeviceptr block = c10::allocate_block();
  gpu.launch(gpu.first, reads(block).writes(gpu.data)); // race: device_allocator_polls
  c10::free_block(block, gpu.first);
  expect(c10::allocate_block() == block);
  gpu.launch(gpu.second, writes(block));
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data)); // race: device_allocator_polls
}

extern "C" void other_block_is_polled(const setup& gpu)
{
  const CUdeviceptr polled = c10::allocate_block();
  const CUdeviceptr block  = c10::allocate_block();
  gpu.launch(gpu.first, reads(block)); // race: other_block_is_polled
  c10::free_block(polled, gpu.first);
  c10::free_block(block, gpu.mended ? gpu.first : nullptr);
  expect(c10::allocate_block() == block);
  gpu.launch(gpu.second, writes(block)); // race: other_block_is_polled
}

extern "C" void program_polls_through_library(const setup& gpu)
{
  c10::allocate_block();
  gpu.launch(gpu.first, writes(gpu.data));
  for (CUevent done = record(gpu.first); !c10::query_for_program(done);)
  {
  }
  gpu.launch(gpu.second, reads(gpu.data));
}

extern "C" void pinned_allocator_polls(const setup& gpu)
{
  const volatile char* const loss = pinned_allocator().allocate(4).data;
  char* const batch               = pinned_allocator().allocate(setup::bytes).data;
  check(cuMemcpyDtoHAsync(const_cast<char*>(loss), gpu.other, 4, gpu.first)); // race: pinned_allocator_polls
  check(cuMemcpyHtoDAsync(gpu.data, batch, setup::bytes, gpu.first));
  pinned_allocator().free(batch, gpu.first);
  expect(pinned_allocator().allocate(setup::bytes).data == batch);
  batch[setup::bytes / 2] = 1;
  gpu.synchronize_if_mended();
  expect(*loss == 0); // race: pinned_allocator_polls
}

extern "C" void watchdog_polls(const setup& gpu)
{
  const CUdeviceptr own   = nccl_allocate_own(256);
  const CUdeviceptr input = c10::allocate_block();
  CUfunction collective   = load_kernel(collective_name);
  c10d::ProcessGroupNCCL::begin_collective(gpu.first, record(gpu.second));
  launch(collective, gpu.first, reads(input).writes(gpu.data).as_volatile()); // race: watchdog_polls
  c10d::ProcessGroupNCCL::Watchdog::run(record(gpu.first));
  c10::free_block(input);
  gpu.launch(gpu.second, reads(own).writes(c10::allocate_block()));
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data)); // race: watchdog_polls
}

// Its flag in pinned memory, its query and its host function tell the program nothing.
extern "C" void collective_input_not_awaited(const setup& gpu)
{
  const CUdeviceptr own   = nccl_allocate_own(256);
  const CUdeviceptr input = ncclMemAlloc(256);
  CUfunction collective   = load_kernel(collective_name);
  launch(collective, gpu.first, writes(input).as_volatile()); // race: collective_input_not_awaited
  launch(collective, gpu.first, reads(gpu.data).writes(own, 4));
  check(cuLaunchHostFunc(gpu.first, nccl_host_function, nullptr));
  nccl_poll(record(gpu.first));
  gpu.order_if_mended();
  launch(collective, gpu.second, reads(input).writes(own, 4).as_volatile()); // race: collective_input_not_awaited
  check(cuCtxSynchronize());
}

extern "C" void collective_awaited_but_once(const setup& gpu)
{
  const CUdeviceptr own = nccl_allocate_own(256);
  CUfunction collective = load_kernel(collective_name);
  for (int step = 0; step < 200; ++step)
  {
    check(cuCtxSynchronize());
    launch(collective, gpu.first, reads(own).writes(gpu.data).as_volatile()); // race: collective_awaited_but_once
    step == 150 ? gpu.order_if_mended() : order(gpu.first, gpu.second);
    gpu.launch(gpu.second, reads(gpu.data + 255, 1)); // race: collective_awaited_but_once
  }
}

extern "C" void collective_without_buffers(const setup& gpu)
{
  const CUdeviceptr own = nccl_allocate_own(256);
  CUfunction collective = load_kernel(collective_name); // This launch touches nothing either.
  launch(collective, gpu.first, writes(own));
  launch(collective, gpu.first, reads(gpu.data).writes(own));
}

extern "C" void cublas_polls(const setup& gpu)
{
  const CUdeviceptr workspace = cublas_allocate_workspace(256);
  gpu.launch(gpu.first, reads(workspace).writes(gpu.data)); // race: cublas_polls
  cublas_poll(record(gpu.first));
  gpu.order_if_mended();
  gpu.launch(gpu.second, writes(workspace));
  gpu.launch(gpu.second, reads(gpu.data)); // race: cublas_polls
}

extern "C" void cupy_polls(const setup& gpu)
{
  char* const staging = cupy_allocate_staging(setup::bytes);
  check(cuMemcpyHtoDAsync(gpu.data, staging, setup::bytes, gpu.first)); // race: cupy_polls
  cupy_poll(record(gpu.first));
  staging[setup::bytes / 2] = 1;
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data)); // race: cupy_polls
}

} // namespace cases
