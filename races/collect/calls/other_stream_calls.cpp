// The driver's remaining functions that take a place in a stream.

#include "transfer_calls.h"

namespace races
{
namespace
{

// The sanitizer's headers have no structures for these.
struct decompression_batch
{
  const CUmemDecompressParams* jobs;
  std::size_t count;
  unsigned flags;
  std::size_t* error_index;
  CUstream hStream;
};

struct discard_batch
{
  const CUdeviceptr* addresses;
  const std::size_t* sizes;
  std::size_t count;
  unsigned long long flags;
  CUstream hStream;
};

struct prefetch_batch
{
  const CUdeviceptr* addresses;
  const std::size_t* sizes;
  std::size_t count;
  const CUmemLocation* locations;
  const std::size_t* location_indices;
  std::size_t location_count;
  unsigned long long flags;
  CUstream hStream;
};

after_call decompress(collector& tool, const decompression_batch& given, const api_call& call)
{
  return transfer_call(tool, given, call, [&tool](const decompression_batch& batch) {
    transfer result;
    const auto add = [&](access_kind kind, const void* address, std::size_t size) {
      result.add_other(tool, "decompression", kind, {id_of(address), id_of(address) + (address != nullptr ? size : 0)});
    };
    for (const CUmemDecompressParams* job = batch.jobs; job != batch.jobs + batch.count; ++job)
    {
      add(access_kind::read, job->src, job->srcNumBytes);
      add(access_kind::write, job->dst, job->dstNumBytes);
      add(access_kind::write, job->dstActBytes, sizeof *job->dstActBytes);
    }
    return result;
  });
}

// It leaves the memory's contents undefined, and so is a write.
template <class Batch>
after_call discard(collector& tool, const Batch& given, const api_call& call)
{
  return transfer_call(tool, given, call, [&tool](const Batch& batch) {
    transfer result;
    for (std::size_t index = 0; index < batch.count; ++index)
    {
      const byte_range range{batch.addresses[index], batch.addresses[index] + batch.sizes[index]};
      result.add_other(tool, "discard", access_kind::write, range);
    }
    return result;
  });
}

// It changes no data. But in the legacy stream it orders the blocking streams, as a wait for no event does.
template <class Parameters>
after_call take_place(collector& tool, const Parameters& given, const api_call& call)
{
  return on_success([&, call] {
    if (const std::optional<stream_info> stream = tool.streams.running(given.hStream, call))
    {
      tool.session.emit(operation_kind::wait, stream->number);
    }
  });
}

} // namespace

void add_other_stream_handlers(call_table& table)
{
  RACES_ON_BOTH_WITH(cuMemBatchDecompressAsync, decompression_batch, decompress);
  RACES_ON_BOTH_WITH(cuMemDiscardBatchAsync, discard_batch, discard);
  RACES_ON_BOTH_WITH(cuMemDiscardAndPrefetchBatchAsync, prefetch_batch, discard);
  RACES_ON_BOTH_WITH(cuMemPrefetchBatchAsync, prefetch_batch, take_place);
  RACES_ON_BOTH(cuMemPrefetchAsync, ptsz, take_place);
  RACES_ON_BOTH(cuMemPrefetchAsync_v2, ptsz, take_place);
  RACES_ON_BOTH(cuStreamAttachMemAsync, ptsz, take_place);
  RACES_ON_BOTH(cuMemMapArrayAsync, ptsz, take_place);
  RACES_ON_BOTH(cuGraphUpload, ptsz, take_place);
  RACES_ON_BOTH(cuGraphicsMapResources, ptsz, take_place);
  RACES_ON_BOTH(cuGraphicsUnmapResources, ptsz, take_place);
}

} // namespace races
