#include "memory_calls.h"

#include "ordering_calls.h"

namespace races
{
namespace
{

template <class Parameters>
after_call allocate_async(collector& tool, const Parameters& given, const api_call& call)
{
  const std::optional<stream_info> stream = tool.streams.running(given.hStream, call);
  if (!stream)
  {
    return locate_captured_node(tool, given.hStream, call);
  }
  return on_success([&, stream] {
    tool.memory.add(
      stream->number, {{*given.dptr, *given.dptr + given.bytesize}, memory_kind::stream_ordered}, tool.sites.current());
  });
}

// Before the call, since another thread may be given the address as soon as it is free.
template <class Parameters>
after_call free_async(collector& tool, const Parameters& given, const api_call& call)
{
  const std::optional<stream_info> stream = tool.streams.running(given.hStream, call);
  if (!stream)
  {
    return locate_captured_node(tool, given.hStream, call);
  }
  tool.memory.free_in_order(stream->number, given.dptr, tool.sites.current());
  return {};
}

after_call free_device(collector& tool, const cuMemFree_v2_params& given, const api_call&)
{
  const std::optional<live_allocation> found = tool.memory.find(given.dptr);
  const bool is_stream_ordered               = found && found->kind == memory_kind::stream_ordered;
  if (is_stream_ordered)
  {
    tool.memory.free_in_order(host_stream, given.dptr, tool.sites.current());
  }
  return is_stream_ordered || given.dptr == 0 ? after_call{} : wait_for(tool, tool.session.event_after_context());
}

// Both wait for the GPU first.
template <class Parameters>
after_call free_pinned(collector& tool, const Parameters& given, const api_call&)
{
  const std::optional<byte_range> freed = tool.memory.pinned_allocation(id_of(given.p));
  if (!freed)
  {
    return {};
  }
  tool.watch.end_watches_in(*freed);
  return wait_for(tool, tool.session.event_after_context());
}

template <class Parameters>
after_call register_memory(collector& tool, const Parameters& given, const api_call&)
{
  return on_success([&] { tool.memory.add_registered({id_of(given.p), id_of(given.p) + given.bytesize}); });
}

after_call map_memory(collector& tool, const cuMemMap_params& given, const api_call&)
{
  return on_success([&] {
    const auto lock          = tool.session.lock();
    tool.mappings[given.ptr] = given.handle;
    if (++tool.mapping_counts[given.handle] > 1)
    {
      tool.session.count_unchecked(reason::aliased_mappings);
    }
  });
}

after_call unmap_memory(collector& tool, const cuMemUnmap_params& given, const api_call&)
{
  const auto lock = tool.session.lock();
  auto at         = tool.mappings.lower_bound(given.ptr);
  for (; at != tool.mappings.end() && at->first < given.ptr + given.size; at = tool.mappings.erase(at))
  {
    if (--tool.mapping_counts[at->second] == 0)
    {
      tool.mapping_counts.erase(at->second);
    }
  }
  return {};
}

after_call share_memory(collector& tool, void*, const api_call&)
{
  return on_success([&] { tool.session.count_unchecked(reason::ipc); });
}

after_call create_texture(collector& tool, void*, const api_call&)
{
  return on_success([&] { tool.session.count_unchecked(reason::textures); });
}

} // namespace

void memory_allocated(collector& tool, const Sanitizer_ResourceMemoryData& memory, bool is_host)
{
  const bool managed = (memory.flags & SANITIZER_MEMORY_FLAG_MANAGED) != 0;
  if (managed)
  {
    tool.session.count_unchecked(reason::managed);
  }
  // Enabling peer access announces memory again.
  if ((memory.flags & SANITIZER_MEMORY_FLAG_PEER) == 0 || !tool.memory.find(memory.address))
  {
    const memory_kind kind = managed ? memory_kind::managed : (is_host ? memory_kind::pinned : memory_kind::device);
    tool.memory.add(host_stream, {{memory.address, memory.address + memory.size}, kind}, tool.sites.current());
  }
}

void memory_freed(collector& tool, const Sanitizer_ResourceMemoryData& memory)
{
  if ((memory.flags & SANITIZER_MEMORY_FLAG_PEER) == 0)
  {
    tool.memory.remove(memory.address);
  }
}

void add_memory_handlers(call_table& table)
{
  RACES_ON_BOTH(cuMemAllocAsync, ptsz, allocate_async);
  RACES_ON_BOTH(cuMemAllocFromPoolAsync, ptsz, allocate_async);
  RACES_ON_BOTH(cuMemFreeAsync, ptsz, free_async);
  RACES_ON(cuMemFree_v2, free_device);
  RACES_ON(cuMemFreeHost, free_pinned);
  RACES_ON(cuMemHostUnregister, free_pinned);
  RACES_ON(cuMemHostRegister, register_memory);
  RACES_ON(cuMemHostRegister_v2, register_memory);
  RACES_ON(cuMemMap, map_memory);
  RACES_ON(cuMemUnmap, unmap_memory);
  for (const auto call : {SANITIZER_CBID_DRIVER_API_cuIpcGetMemHandle,
                          SANITIZER_CBID_DRIVER_API_cuIpcOpenMemHandle,
                          SANITIZER_CBID_DRIVER_API_cuIpcOpenMemHandle_v2,
                          SANITIZER_CBID_DRIVER_API_cuMemPoolImportPointer,
                          SANITIZER_CBID_DRIVER_API_cuMemImportFromShareableHandle,
                          SANITIZER_CBID_DRIVER_API_cuImportExternalMemory})
  {
    table.add(call, false, share_memory);
  }
  table.add(SANITIZER_CBID_DRIVER_API_cuTexObjectCreate, false, create_texture);
  table.add(SANITIZER_CBID_DRIVER_API_cuSurfObjectCreate, false, create_texture);
}

} // namespace races
