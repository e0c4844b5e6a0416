#include "libraries.h"

#include <utility>

namespace at
{
namespace
{

// It keeps one block.
struct CachingHostAllocator : HostAllocator
{
  DataPtr allocate(std::size_t size) override
  {
    void* block = std::exchange(freed, nullptr);
    if (block == nullptr)
    {
      cuMemHostAlloc(&block, size, 0);
    }
    else
    {
      STAND_IN_POLL(last_use)
    }
    return {static_cast<char*>(block), {}};
  }

  void free(char* block, CUstream used_in) override
  {
    freed = block;
    cuEventCreate(&last_use, CU_EVENT_DEFAULT);
    cuEventRecord(last_use, used_in);
  }

  char* freed      = nullptr;
  CUevent last_use = nullptr;
};

} // namespace

HostAllocator* getHostAllocator(c10::DeviceType)
{
  static CachingHostAllocator allocator;
  return &allocator;
}

} // namespace at

namespace c10d
{

void ProcessGroupNCCL::Watchdog::run(CUevent work)
{
  STAND_IN_POLL(work)
}

void ProcessGroupNCCL::begin_collective(CUstream own, CUevent callers_work)
{
  cuStreamWaitEvent(own, callers_work, 0);
}

} // namespace c10d
