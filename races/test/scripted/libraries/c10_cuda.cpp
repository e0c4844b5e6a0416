#include "libraries.h"

#include <utility>
#include <vector>

namespace c10
{
namespace
{

std::vector<std::pair<CUdeviceptr, CUevent>> freed_blocks;
CUstream current_stream = nullptr;

void await_block(CUevent event){STAND_IN_POLL(event)}

CUdeviceptr take_block()
{
  CUdeviceptr block = 0;
  if (freed_blocks.empty())
  {
    cuMemAlloc(&block, block_bytes);
    return block;
  }
  block = freed_blocks.back().first;
  for (const auto& [each, event] : freed_blocks)
  {
    if (event != nullptr)
    {
      await_block(event);
    }
  }
  freed_blocks.pop_back();
  return block;
}

CUevent record_use(CUstream stream)
{
  CUevent event = nullptr;
  cuEventCreate(&event, CU_EVENT_DEFAULT);
  cuEventRecord(event, stream);
  return event;
}

void report(CUdeviceptr block, std::int64_t sign)
{
  reportMemoryUsageToProfiler(reinterpret_cast<void*>(block), sign * std::int64_t{block_bytes}, 0, 0, {1, 0});
}

} // namespace

#ifndef UNRECOGNISED_VERSION
CUstream cuda::CUDAStream::stream() const
{
  return handle;
}

cuda::CUDAStream cuda::getCurrentCUDAStream(std::int8_t)
{
  return {0, current_stream};
}

#endif

void cuda::set_current_stream(CUstream stream)
{
  current_stream = stream;
}

CUdeviceptr allocate_block()
{
  const CUdeviceptr block = take_block();
  report(block, 1);
  return block;
}

void free_block(CUdeviceptr block, CUstream used_in)
{
  freed_blocks.emplace_back(block, used_in != nullptr ? record_use(used_in) : nullptr);
  report(block, -1);
}

bool query_for_program(CUevent event)
{
  return cuEventQuery(event) == CUDA_SUCCESS;
}

} // namespace c10
