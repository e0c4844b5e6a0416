#include "libraries.h"

extern "C" char* cupy_allocate_staging(std::size_t bytes)
{
  void* staging = nullptr;
  cuMemHostAlloc(&staging, bytes, 0);
  return static_cast<char*>(staging);
}

extern "C" void cupy_poll(CUevent event)
{
  STAND_IN_POLL(event)
}
