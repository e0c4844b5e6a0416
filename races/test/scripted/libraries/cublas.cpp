#include "libraries.h"

extern "C" CUdeviceptr cublas_allocate_workspace(std::size_t bytes)
{
  CUdeviceptr workspace = 0;
  cuMemAlloc(&workspace, bytes);
  return workspace;
}

extern "C" void cublas_poll(CUevent event)
{
  STAND_IN_POLL(event)
}
