#include "libraries.h"

extern "C" CUdeviceptr nccl_allocate_own(std::size_t bytes)
{
  void* memory = nullptr;
  cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
  return reinterpret_cast<CUdeviceptr>(memory);
}

extern "C" CUdeviceptr ncclMemAlloc(std::size_t bytes)
{
  CUdeviceptr memory = 0;
  cuMemAlloc(&memory, bytes);
  return memory;
}

extern "C" void nccl_poll(CUevent event)
{
  STAND_IN_POLL(event)
}

extern "C" void nccl_host_function(void*) {}
