// Two contexts, which stand in for two devices.

#include "support.h"

namespace cases
{
namespace
{

// It becomes current.
setup second_context(const setup& gpu)
{
  CUcontext context = nullptr;
  check(cuCtxCreate(&context, nullptr, 0, 0));
  return {gpu.mended, context};
}

} // namespace

extern "C" void peer_copy(const setup& gpu)
{
  const setup peer = second_context(gpu);
  check(cuCtxSetCurrent(gpu.context));
  const CUdeviceptr source = device_memory(512);
  gpu.launch(gpu.mended ? nullptr : gpu.first, writes(source)); // race: peer_copy
  check(cuCtxSetCurrent(peer.context));
  check(cuMemcpyPeer(peer.data, peer.context, source, gpu.context, 256)); // race: peer_copy
  check(cuCtxSetCurrent(gpu.context));
  gpu.launch(nullptr, writes(source + 256));
  check(cuMemsetD8(gpu.mended ? source : gpu.other, 0, 256));
}

extern "C" void free_in_other_context(const setup& gpu)
{
  const setup peer = second_context(gpu);
  check(cuCtxSetCurrent(gpu.context));
  gpu.launch(gpu.first, writes(gpu.data)); // race: free_in_other_context
  check(cuMemFree(gpu.mended ? gpu.other : peer.other));
  gpu.launch(gpu.second, reads(gpu.data)); // race: free_in_other_context
}

} // namespace cases
