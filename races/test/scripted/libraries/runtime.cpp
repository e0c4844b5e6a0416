#include "libraries.h"

extern "C" CUdeviceptr cupy_allocate(std::size_t bytes)
{
  CUdeviceptr memory = 0;
  cuMemAlloc(&memory, bytes);
  return memory;
}
