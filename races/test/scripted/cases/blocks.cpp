// A caching allocator's blocks that are freed too soon: for a graph, or for another stream.

#include "../libraries/libraries.h"
#include "support.h"

namespace cases
{

extern "C" void captured_block_freed(const setup& gpu)
{
  const CUdeviceptr block = c10::allocate_block();
  begin_capture(gpu.first);
  gpu.launch(gpu.first, reads(block).writes(gpu.data)); // race: captured_block_freed
  CUgraphExec graph = instantiate(end_capture(gpu.first));
  if (!gpu.mended)
  {
    c10::free_block(block); // race: captured_block_freed
  }
  c10::allocate_block();
  check(cuGraphLaunch(graph, gpu.first));
}

// The twin captures it again.
extern "C" void captured_allocation_freed(const setup& gpu)
{
  const auto capture = [&](CUdeviceptr memory) {
    begin_capture(gpu.first);
    check(cuMemsetD8Async(memory, 0, 256, gpu.first)); // race: captured_allocation_freed
    return end_capture(gpu.first);
  };
  CUdeviceptr memory = device_memory(256);
  CUgraphExec graph  = instantiate(capture(memory));
  check(cuMemFree(memory)); // race: captured_allocation_freed
  memory = device_memory(256);
  check(cuGraphLaunch(gpu.mended ? instantiate(capture(memory)) : graph, gpu.first));
}

extern "C" void graph_reuses_its_pool(const setup& gpu)
{
  c10::free_block(c10::allocate_block());
  c10::cuda::set_current_stream(gpu.first);
  begin_capture(gpu.first);
  const CUdeviceptr block = c10::allocate_block();
  gpu.launch(gpu.first, writes(block));
  c10::free_block(block);
  check(cuGraphLaunch(instantiate(end_capture(gpu.first)), gpu.first));
}

// An argument that the kernel does not use may well be left over.
extern "C" void captured_block_unused(const setup& gpu)
{
  const CUdeviceptr block = c10::allocate_block();
  begin_capture(gpu.first);
  gpu.launch(gpu.first, reads(block, 0).writes(gpu.data));
  c10::free_block(block);
  check(cuGraphLaunch(instantiate(end_capture(gpu.first)), gpu.first));
}

extern "C" void block_freed_during_use(const setup& gpu)
{
  c10::cuda::set_current_stream(gpu.second);
  const CUdeviceptr block = c10::allocate_block();
  gpu.launch(gpu.first, reads(block)); // race: block_freed_during_use
  c10::free_block(block, gpu.mended ? gpu.first : nullptr); // race: block_freed_during_use
  check(cuCtxSynchronize());
}

extern "C" void stream_waits_after_free(const setup& gpu)
{
  c10::cuda::set_current_stream(gpu.second);
  const CUdeviceptr block = c10::allocate_block();
  gpu.launch(gpu.first, reads(block));
  c10::free_block(block);
  order(gpu.first, gpu.second);
  gpu.launch(gpu.second, writes(c10::allocate_block()));
}

// The block's stream is not the current one, so its next work comes after a switch, and here after the host's wait.
extern "C" void block_of_idle_stream(const setup& gpu)
{
  c10::cuda::set_current_stream(gpu.second);
  const CUdeviceptr block = c10::allocate_block();
  c10::cuda::set_current_stream(gpu.first);
  gpu.launch(gpu.first, reads(block).writes(c10::allocate_block())); // race: block_of_idle_stream
  c10::free_block(block); // race: block_of_idle_stream
  gpu.synchronize_if_mended();
  gpu.launch(gpu.second, writes(gpu.data));
}

} // namespace cases
