#include "transfers.h"

#include "memory.h"
#include "streams.h"

#include <cstring>
#include <optional>

// It is newer than cuda.h, and the sanitizer's headers have no structure for it.
extern "C" CUresult cuMemcpyWithAttributesAsync(CUdeviceptr, CUdeviceptr, std::size_t, CUmemcpyAttributes*, CUstream);

struct cuMemcpyWithAttributesAsync_params
{
  CUdeviceptr dst;
  CUdeviceptr src;
  std::size_t size;
  CUmemcpyAttributes* attr;
  CUstream hStream;
};

namespace scripted
{
namespace
{

constexpr std::nullopt_t blocking = std::nullopt; // In the place of a stream.

CUdeviceptr address_of(const void* host)
{
  return reinterpret_cast<CUdeviceptr>(host);
}

// Rows are numbered through all slices.
CUdeviceptr source_row(const CUDA_MEMCPY3D& copy, std::size_t row)
{
  const std::size_t slice = copy.srcZ + (row / copy.Height);
  return (copy.srcMemoryType == CU_MEMORYTYPE_HOST ? address_of(copy.srcHost) : copy.srcDevice) + copy.srcXInBytes
       + (((slice * copy.srcHeight) + copy.srcY + (row % copy.Height)) * copy.srcPitch);
}

CUdeviceptr target_row(const CUDA_MEMCPY3D& copy, std::size_t row)
{
  const std::size_t slice = copy.dstZ + (row / copy.Height);
  return (copy.dstMemoryType == CU_MEMORYTYPE_HOST ? address_of(copy.dstHost) : copy.dstDevice) + copy.dstXInBytes
       + (((slice * copy.dstHeight) + copy.dstY + (row % copy.Height)) * copy.dstPitch);
}

std::vector<char> read_source(const CUDA_MEMCPY3D& copy)
{
  std::vector<char> bytes(copy.WidthInBytes * copy.Height * copy.Depth);
  for (std::size_t row = 0; row < copy.Height * copy.Depth; ++row)
  {
    std::memcpy(bytes.data() + (row * copy.WidthInBytes), gpu_view(source_row(copy, row)), copy.WidthInBytes);
  }
  return bytes;
}

bool write_target(const CUDA_MEMCPY3D& copy, const std::vector<char>& bytes)
{
  for (std::size_t row = 0; row < copy.Height * copy.Depth; ++row)
  {
    std::memcpy(gpu_view(target_row(copy, row)), bytes.data() + (row * copy.WidthInBytes), copy.WidthInBytes);
  }
  return true;
}

void submit_copy(const CUDA_MEMCPY3D& copy, std::optional<CUstream> handle)
{
  CUstream_st& stream = stream_of(handle.value_or(nullptr));
  if (capture(stream, copy_operation(copy)))
  {
    return;
  }
  Sanitizer_MemcpyData data = describe(copy, stream);
  data.isAsync              = handle ? 1 : 0;
  deliver(SANITIZER_CB_DOMAIN_MEMCPY, SANITIZER_CBID_MEMCPY_STARTING, &data);

  const memory_kind from = kind_of(data.srcAddress);
  const memory_kind to   = kind_of(data.dstAddress);
  if (from == memory_kind::pageable && to == memory_kind::device) // It goes through a staging buffer.
  {
    wait_for(handle ? nullptr : append(stream));
    append(stream, {[copy, bytes = read_source(copy)] { return write_target(copy, bytes); }});
    return;
  }
  const work_ptr copied = append(stream, copy_action(copy));
  const int host_sides  = int{from != memory_kind::device} + int{to != memory_kind::device};
  if (to == memory_kind::pageable || host_sides >= (handle ? 2 : 1))
  {
    wait_for(copied);
  }
}

void submit_copy(CUdeviceptr target, CUdeviceptr source, std::size_t bytes, std::optional<CUstream> handle)
{
  CUDA_MEMCPY3D copy = operation{}.copy;
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice                          = source;
  copy.dstDevice                          = target;
  copy.WidthInBytes                       = bytes;
  copy.Height = copy.Depth = 1;
  submit_copy(copy, handle);
}

void submit_copy(const CUDA_MEMCPY2D& flat, std::optional<CUstream> handle)
{
  // clang-format off
  submit_copy(CUDA_MEMCPY3D{
    flat.srcXInBytes, flat.srcY, 0, 0, flat.srcMemoryType, flat.srcHost, flat.srcDevice, {}, {}, flat.srcPitch, 0,
    flat.dstXInBytes, flat.dstY, 0, 0, flat.dstMemoryType, flat.dstHost, flat.dstDevice, {}, {}, flat.dstPitch, 0,
    flat.WidthInBytes, flat.Height, 1}, handle);
  // clang-format on
}

void submit_memset(const CUDA_MEMSET_NODE_PARAMS& memset, std::optional<CUstream> handle)
{
  CUstream_st& stream = stream_of(handle.value_or(nullptr));
  if (capture(stream, memset_operation(memset)))
  {
    return;
  }
  Sanitizer_MemsetData data = describe(memset, stream);
  data.isAsync              = handle ? 1 : 0;
  deliver(SANITIZER_CB_DOMAIN_MEMSET, SANITIZER_CBID_MEMSET_STARTING, &data);
  const work_ptr filled = append(stream, memset_action(memset));
  if (!handle && kind_of(memset.dst) == memory_kind::pinned)
  {
    wait_for(filled);
  }
}

} // namespace

operation copy_operation(const CUDA_MEMCPY3D& copy)
{
  require(copy.Height != 0 && copy.Depth != 0);
  require(copy.srcMemoryType != CU_MEMORYTYPE_ARRAY && copy.dstMemoryType != CU_MEMORYTYPE_ARRAY,
          CUDA_ERROR_NOT_SUPPORTED);
  operation content{CU_GRAPH_NODE_TYPE_MEMCPY};
  content.copy = copy;
  return content;
}

operation memset_operation(const CUDA_MEMSET_NODE_PARAMS& memset)
{
  require(kind_of(memset.dst) != memory_kind::pageable && memset.dst % memset.elementSize == 0);
  operation content{CU_GRAPH_NODE_TYPE_MEMSET};
  content.memset = memset;
  return content;
}

Sanitizer_MemcpyData describe(const CUDA_MEMCPY3D& copy, CUstream_st& stream)
{
  Sanitizer_MemcpyData data{};
  data.srcContext = data.dstContext = data.apiContext = stream.context;
  data.srcStream = data.dstStream = data.apiStream = &stream;

  data.srcAddress = source_row(copy, 0);
  data.dstAddress = target_row(copy, 0);
  data.size       = copy.WidthInBytes * copy.Height * copy.Depth;
  data.isAsync    = 1;
  return data;
}

Sanitizer_MemsetData describe(const CUDA_MEMSET_NODE_PARAMS& memset, CUstream_st& stream)
{
  const auto& [target, pitch, value, element_size, width, height] = memset;
  return {stream.context, &stream, nullptr, target, width, height, pitch, element_size, value, 1};
}

action copy_action(const CUDA_MEMCPY3D& copy)
{
  return {[copy] { return write_target(copy, read_source(copy)); }};
}

action memset_action(const CUDA_MEMSET_NODE_PARAMS& memset)
{
  return {[memset] {
    for (std::size_t row = 0; row < memset.height; ++row)
    {
      char* const first = gpu_view(memset.dst + (row * memset.pitch));
      if (memset.elementSize == 1) // The collector clears its whole table so.
      {
        std::memset(first, static_cast<int>(memset.value), memset.width);
        continue;
      }
      for (std::size_t index = 0; index < memset.width; ++index)
      {
        std::memcpy(first + (index * memset.elementSize), &memset.value, memset.elementSize);
      }
    }
    return true;
  }};
}

SCRIPTED_FUNCTION(cuMemcpy)
{
  submit_copy(given.dst, given.src, given.ByteCount, blocking);
}

SCRIPTED_FUNCTION(cuMemcpyAsync)
{
  submit_copy(given.dst, given.src, given.ByteCount, given.hStream);
}

SCRIPTED_FUNCTION(cuMemcpyHtoD)
{
  submit_copy(given.dstDevice, address_of(given.srcHost), given.ByteCount, blocking);
}

SCRIPTED_FUNCTION(cuMemcpyHtoDAsync)
{
  submit_copy(given.dstDevice, address_of(given.srcHost), given.ByteCount, given.hStream);
}

SCRIPTED_FUNCTION(cuMemcpyDtoH)
{
  submit_copy(address_of(given.dstHost), given.srcDevice, given.ByteCount, blocking);
}

SCRIPTED_FUNCTION(cuMemcpyDtoHAsync)
{
  submit_copy(address_of(given.dstHost), given.srcDevice, given.ByteCount, given.hStream);
}

SCRIPTED_FUNCTION(cuMemcpyDtoD)
{
  submit_copy(given.dstDevice, given.srcDevice, given.ByteCount, blocking);
}

SCRIPTED_FUNCTION(cuMemcpyDtoDAsync)
{
  submit_copy(given.dstDevice, given.srcDevice, given.ByteCount, given.hStream);
}

// It is ordered with the legacy streams of both contexts.
SCRIPTED_FUNCTION(cuMemcpyPeer)
{
  CUstream_st& own = stream_of(nullptr);
  append(own, {}, {append(given.srcContext->legacy), append(given.dstContext->legacy)});
  submit_copy(given.dstDevice, given.srcDevice, given.ByteCount, blocking);
  append(given.srcContext->legacy, {}, {own.last});
  append(given.dstContext->legacy, {}, {own.last});
}

SCRIPTED_FUNCTION(cuMemcpyBatchAsync)
{
  for (std::size_t index = 0; index < given.count; ++index)
  {
    submit_copy(given.dsts[index], given.srcs[index], given.sizes[index], given.hStream);
  }
}

SCRIPTED_FUNCTION(cuMemcpyWithAttributesAsync)
{
  submit_copy(given.dst, given.src, given.size, given.hStream);
}

SCRIPTED_FUNCTION(cuMemcpyPeerAsync)
{
  submit_copy(given.dstDevice, given.srcDevice, given.ByteCount, given.hStream);
}

SCRIPTED_FUNCTION(cuMemcpy2D)
{
  submit_copy(*given.pCopy, blocking);
}

SCRIPTED_FUNCTION(cuMemcpy2DAsync)
{
  submit_copy(*given.pCopy, given.hStream);
}

SCRIPTED_FUNCTION(cuMemsetD8)
{
  submit_memset({given.dstDevice, 0, given.uc, 1, given.N, 1}, blocking);
}

SCRIPTED_FUNCTION(cuMemsetD8Async)
{
  submit_memset({given.dstDevice, 0, given.uc, 1, given.N, 1}, given.hStream);
}

SCRIPTED_FUNCTION(cuMemsetD32)
{
  submit_memset({given.dstDevice, 0, given.ui, 4, given.N, 1}, blocking);
}

SCRIPTED_FUNCTION(cuMemsetD32Async)
{
  submit_memset({given.dstDevice, 0, given.ui, 4, given.N, 1}, given.hStream);
}

SCRIPTED_FUNCTION(cuMemsetD2D8Async)
{
  submit_memset({given.dstDevice, given.dstPitch, given.uc, 1, given.Width, given.Height}, given.hStream);
}

} // namespace scripted
