// The driver's copy and memset functions.

#include "transfer_calls.h"

namespace races
{
namespace
{

// A copy between two contexts in a default stream is ordered with the legacy streams of both. With driver 580 it is not
// ordered with their non-blocking streams, though the programming guide speaks of all commands.
std::vector<id> peer_streams(collector& tool, const stream_info& stream, const transfer& described)
{
  std::vector<id> streams;
  for (CUcontext context : described.peer_contexts())
  {
    if (stream.handle == CU_STREAM_LEGACY || stream.handle == CU_STREAM_PER_THREAD)
    {
      const context_scope scope{tool.driver, context};
      if (const std::optional<stream_info> legacy = tool.streams.running(CU_STREAM_LEGACY, {context, false}))
      {
        streams.push_back(legacy->number);
      }
    }
  }
  return streams;
}

std::uint64_t address_of(CUdeviceptr address)
{
  return address;
}

std::uint64_t address_of(const void* address)
{
  return id_of(address);
}

std::uint64_t address_of(CUarray)
{
  return 0;
}

template <class Target, class Source>
transfer copy_1d(collector& tool, Target target, Source source, std::size_t bytes)
{
  transfer result;
  if (bytes != 0)
  {
    result.add_copy(tool, {address_of(target)}, {address_of(source)}, {bytes});
  }
  return result;
}

template <class Parameters>
after_call copy_2d_call(collector& tool, const Parameters& given, const api_call& call)
{
  return transfer_call(tool, given, call, [&tool](const Parameters& accepted) {
    const CUDA_MEMCPY2D& copy = *accepted.pCopy;
    transfer result;
    result.add_copy(
      tool,
      {address_in(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstXInBytes + (copy.dstY * copy.dstPitch)),
       copy.dstPitch},
      {address_in(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcXInBytes + (copy.srcY * copy.srcPitch)),
       copy.srcPitch},
      {copy.WidthInBytes, copy.Height});
    return result;
  });
}

template <class Parameters>
after_call copy_3d_call(collector& tool, const Parameters& given, const api_call& call)
{
  return transfer_call(
    tool, given, call, [&tool](const Parameters& accepted) { return copy_3d(tool, *accepted.pCopy); });
}

template <class Parameters>
after_call batch_call(collector& tool, const Parameters& given, const api_call& call)
{
  return transfer_call(tool, given, call, [&tool](const Parameters& batch) {
    transfer result;
    for (std::size_t index = 0, attributes = 0; index < batch.count; ++index)
    {
      while (attributes + 1 < batch.numAttrs && batch.attrsIdxs[attributes + 1] <= index)
      {
        ++attributes;
      }
      const auto order =
        batch.numAttrs != 0 ? batch.attrs[attributes].srcAccessOrder : CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
      result.add_copy(tool, {batch.dsts[index]}, {batch.srcs[index]}, {batch.sizes[index]}, order);
    }
    return result;
  });
}

operand operand_of(const CUmemcpy3DOperand& given, const CUextent3D& extent)
{
  const std::uint64_t pitch = given.op.ptr.rowLength != 0 ? given.op.ptr.rowLength : extent.width;
  return {given.op.ptr.ptr, pitch, pitch * (given.op.ptr.layerHeight != 0 ? given.op.ptr.layerHeight : extent.height)};
}

void add_copy_3d(collector& tool, transfer& result, const CUDA_MEMCPY3D_BATCH_OP* copy)
{
  // With an array on either side, sizes count its elements, so neither side is checked.
  const bool has_array =
    copy->src.type != CU_MEMCPY_OPERAND_TYPE_POINTER || copy->dst.type != CU_MEMCPY_OPERAND_TYPE_POINTER;
  const CUextent3D& size = copy->extent;
  result.add_copy(tool,
                  has_array ? operand{0} : operand_of(copy->dst, size),
                  has_array ? operand{0} : operand_of(copy->src, size),
                  {size.width, size.height, size.depth},
                  copy->srcAccessOrder);
}

template <class Parameters>
after_call batch_3d_call(collector& tool, const Parameters& given, const api_call& call)
{
  return transfer_call(tool, given, call, [&tool](const Parameters& batch) {
    transfer result;
    for (const CUDA_MEMCPY3D_BATCH_OP* copy = batch.opList; copy != batch.opList + batch.numOps; ++copy)
    {
      add_copy_3d(tool, result, copy);
    }
    return result;
  });
}

struct copy_with_attributes
{
  CUdeviceptr dst;
  CUdeviceptr src;
  std::size_t size;
  const CUmemcpyAttributes* attr;
  CUstream hStream;
};

after_call attributes_call(collector& tool, const copy_with_attributes& given, const api_call& call)
{
  return transfer_call(tool, given, call, [&tool](const copy_with_attributes& copy) {
    const auto order = copy.attr != nullptr ? copy.attr->srcAccessOrder : CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
    transfer result;
    result.add_copy(tool, {copy.dst}, {copy.src}, {copy.size}, order);
    return result;
  });
}

struct copy_3d_with_attributes
{
  const CUDA_MEMCPY3D_BATCH_OP* op;
  unsigned long long flags;
  CUstream hStream;
};

after_call attributes_3d_call(collector& tool, const copy_3d_with_attributes& given, const api_call& call)
{
  return transfer_call(tool, given, call, [&tool](const copy_3d_with_attributes& copy) {
    transfer result;
    add_copy_3d(tool, result, copy.op);
    return result;
  });
}

// The name of a memset's value differs with its width.
template <class Parameters>
auto value_of(const Parameters& memset) -> decltype(memset.uc)
{
  return memset.uc;
}

template <class Parameters>
auto value_of(const Parameters& memset) -> decltype(memset.us)
{
  return memset.us;
}

template <class Parameters>
auto value_of(const Parameters& memset) -> decltype(memset.ui)
{
  return memset.ui;
}

template <std::size_t ElementSize, class Parameters>
after_call memset_call(collector& tool, const Parameters& given, const api_call& call)
{
  return transfer_call(tool, given, call, [&tool](const Parameters& accepted) {
    transfer result;
    result.add_memset(tool, {accepted.dstDevice}, {accepted.N * ElementSize}, value_of(accepted) == 0);
    return result;
  });
}

template <std::size_t ElementSize, class Parameters>
after_call memset_2d_call(collector& tool, const Parameters& given, const api_call& call)
{
  return transfer_call(tool, given, call, [&tool](const Parameters& accepted) {
    transfer result;
    result.add_memset(tool,
                      {accepted.dstDevice, accepted.dstPitch},
                      {accepted.Width * ElementSize, accepted.Height},
                      value_of(accepted) == 0);
    return result;
  });
}

} // namespace

void issue_transfer(collector& tool, const stream_info& stream, const transfer& described, bool is_async_call)
{
  completion done = described.completes(is_async_call);
  // cuFFT, for one, uploads a plan's tables so, and lets any stream use the plan at once.
  if (done == completion::earlier_work && tool.libraries.is_in_math_library())
  {
    done = completion::everything;
    tool.session.count_unchecked(reason::library_uploads, 1, tool.sites.current());
  }
  const std::vector<id> peers = peer_streams(tool, stream, described);
  for (const id peer : peers)
  {
    tool.session.emit(operation_kind::wait, stream.number, *tool.session.event_after_stream(peer));
  }
  const model_event earlier =
    done == completion::earlier_work ? tool.session.event_after_stream(stream.number) : nullptr;
  described.issue(tool, stream.number, tool.sites.current(), done == completion::nothing);
  for (const id peer : peers)
  {
    tool.session.emit(operation_kind::wait, peer, *tool.session.event_after_stream(stream.number));
  }
  if (done != completion::nothing)
  {
    tool.host.after_waiting(*(earlier ? earlier : tool.session.event_after_stream(stream.number)));
  }
}

// The one-dimensional copies differ only in the names of their parameters.
#define RACES_COPY(target, source)                                      \
  [](collector& tool, const auto& known, const api_call& made) {        \
    return transfer_call(tool, known, made, [&tool](const auto& copy) { \
      return copy_1d(tool, copy.target, copy.source, copy.ByteCount);   \
    });                                                                 \
  }

void add_transfer_handlers(call_table& table)
{
  RACES_ON_BOTH(cuMemcpy, ptds, RACES_COPY(dst, src));
  RACES_ON_BOTH(cuMemcpyAsync, ptsz, RACES_COPY(dst, src));
  RACES_ON_BOTH(cuMemcpyPeer, ptds, RACES_COPY(dstDevice, srcDevice));
  RACES_ON_BOTH(cuMemcpyPeerAsync, ptsz, RACES_COPY(dstDevice, srcDevice));
  RACES_ON_BOTH(cuMemcpyHtoD_v2, ptds, RACES_COPY(dstDevice, srcHost));
  RACES_ON_BOTH(cuMemcpyHtoDAsync_v2, ptsz, RACES_COPY(dstDevice, srcHost));
  RACES_ON_BOTH(cuMemcpyDtoH_v2, ptds, RACES_COPY(dstHost, srcDevice));
  RACES_ON_BOTH(cuMemcpyDtoHAsync_v2, ptsz, RACES_COPY(dstHost, srcDevice));
  RACES_ON_BOTH(cuMemcpyDtoD_v2, ptds, RACES_COPY(dstDevice, srcDevice));
  RACES_ON_BOTH(cuMemcpyDtoDAsync_v2, ptsz, RACES_COPY(dstDevice, srcDevice));
  RACES_ON_BOTH(cuMemcpyHtoA_v2, ptds, RACES_COPY(dstArray, srcHost));
  RACES_ON_BOTH(cuMemcpyHtoAAsync_v2, ptsz, RACES_COPY(dstArray, srcHost));
  RACES_ON_BOTH(cuMemcpyAtoH_v2, ptds, RACES_COPY(dstHost, srcArray));
  RACES_ON_BOTH(cuMemcpyAtoHAsync_v2, ptsz, RACES_COPY(dstHost, srcArray));
  RACES_ON_BOTH(cuMemcpyDtoA_v2, ptds, RACES_COPY(dstArray, srcDevice));
  RACES_ON_BOTH(cuMemcpyAtoD_v2, ptds, RACES_COPY(dstDevice, srcArray));
  RACES_ON_BOTH(cuMemcpyAtoA_v2, ptds, RACES_COPY(dstArray, srcArray));
  RACES_ON_BOTH(cuMemcpy2D_v2, ptds, copy_2d_call);
  RACES_ON_BOTH(cuMemcpy2DUnaligned_v2, ptds, copy_2d_call);
  RACES_ON_BOTH(cuMemcpy2DAsync_v2, ptsz, copy_2d_call);
  RACES_ON_BOTH(cuMemcpy3D_v2, ptds, copy_3d_call);
  RACES_ON_BOTH(cuMemcpy3DAsync_v2, ptsz, copy_3d_call);
  RACES_ON_BOTH(cuMemcpy3DPeer, ptds, copy_3d_call);
  RACES_ON_BOTH(cuMemcpy3DPeerAsync, ptsz, copy_3d_call);
  RACES_ON_BOTH(cuMemcpyBatchAsync, ptsz, batch_call);
  RACES_ON_BOTH(cuMemcpyBatchAsync_v2, ptsz, batch_call);
  RACES_ON_BOTH(cuMemcpy3DBatchAsync, ptsz, batch_3d_call);
  RACES_ON_BOTH(cuMemcpy3DBatchAsync_v2, ptsz, batch_3d_call);
  RACES_ON_BOTH_WITH(cuMemcpyWithAttributesAsync, copy_with_attributes, attributes_call);
  RACES_ON_BOTH_WITH(cuMemcpy3DWithAttributesAsync, copy_3d_with_attributes, attributes_3d_call);
  RACES_ON_BOTH(cuMemsetD8_v2, ptds, memset_call<1>);
  RACES_ON_BOTH(cuMemsetD16_v2, ptds, memset_call<2>);
  RACES_ON_BOTH(cuMemsetD32_v2, ptds, memset_call<4>);
  RACES_ON_BOTH(cuMemsetD8Async, ptsz, memset_call<1>);
  RACES_ON_BOTH(cuMemsetD16Async, ptsz, memset_call<2>);
  RACES_ON_BOTH(cuMemsetD32Async, ptsz, memset_call<4>);
  RACES_ON_BOTH(cuMemsetD2D8_v2, ptds, memset_2d_call<1>);
  RACES_ON_BOTH(cuMemsetD2D16_v2, ptds, memset_2d_call<2>);
  RACES_ON_BOTH(cuMemsetD2D32_v2, ptds, memset_2d_call<4>);
  RACES_ON_BOTH(cuMemsetD2D8Async, ptsz, memset_2d_call<1>);
  RACES_ON_BOTH(cuMemsetD2D16Async, ptsz, memset_2d_call<2>);
  RACES_ON_BOTH(cuMemsetD2D32Async, ptsz, memset_2d_call<4>);
}

} // namespace races
