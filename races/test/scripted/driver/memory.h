// Device memory is ordinary memory. Pinned memory is mapped twice, so that the "GPU" never faults on a page that the
// collector has protected.

#pragma once

#include "api.h"

namespace scripted
{

enum class memory_kind
{
  pageable,
  device,
  pinned,
  managed // It is kept among the pinned memory.
};

memory_kind kind_of(CUdeviceptr address);

// Where the GPU finds that address.
char* gpu_view(CUdeviceptr address);

CUdeviceptr allocate_device(std::size_t size);

void free_memory_of(CUcontext context);

} // namespace scripted
