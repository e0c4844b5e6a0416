#include "memory_calls.h"

#include "ordering_calls.h"

#include <utility>

namespace races
{
namespace
{

// The driver announces the memory during the call, when it holds locks, so its owner is looked up before.
after_call attach_memory(collector& tool, void*, const api_call&)
{
  this_thread().allocation.owner = tool.libraries.begin_allocation();
  return {};
}

after_call allocate(collector& tool, void*, const api_call& call)
{
  this_thread().allocation.context = tool.streams.parent_context(call.context);
  return attach_memory(tool, nullptr, call);
}

template <class Parameters>
after_call allocate_on_device(collector& tool, const Parameters& given, const api_call& call)
{
  allocate(tool, nullptr, call);
  return on_success([&] {
    if (is_cupy(tool.stacks.current()))
    {
      tool.cupy.add_allocation({*given.dptr, *given.dptr + given.bytesize});
    }
  });
}

// With whole pages of its own, a small result can be watched without disturbing any other.
template <class Parameters>
after_call allocate_pinned(collector& tool, Parameters& given, const api_call& call)
{
  if (const std::uint64_t rounded = pages_around({0, given.bytesize}).size();
      rounded > given.bytesize && tool.options.host_reads != "off")
  {
    this_thread().allocation.requested_bytes = std::exchange(given.bytesize, rounded);
  }
  return allocate(tool, nullptr, call);
}

// A free waits for the work of the context that owns the memory, whichever is current. We have not measured whether it
// waits for peers too, and assume so.
after_call wait_for_owner(collector& tool, const std::optional<live_allocation>& freed)
{
  return wait_for(tool, tool.session.event_after_context(freed && !tool.has_peer_access ? id_of(freed->context) : 0));
}

after_call enable_peer_access(collector& tool, void*, const api_call&)
{
  return on_success([&] { tool.has_peer_access = true; });
}

template <class Parameters>
after_call allocate_async(collector& tool, const Parameters& given, const api_call& call)
{
  const std::optional<stream_info> stream = tool.streams.running(given.hStream, call);
  if (!stream)
  {
    return locate_captured_node(tool, given.hStream, call);
  }
  return on_success([&, stream, owner = tool.libraries.begin_allocation()] {
    const byte_range range{*given.dptr, *given.dptr + given.bytesize};
    add_allocation(
      tool, stream->number, {range, memory_kind::stream_ordered, stream->context, owner}, tool.sites.current());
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
  tool.blocks.end_allocation(given.dptr);
  tool.memory.free_in_order(stream->number, given.dptr, tool.sites.current());
  return {};
}

after_call free_device(collector& tool, const cuMemFree_v2_params& given, const api_call&)
{
  const std::optional<live_allocation> found = tool.memory.find(given.dptr);
  const bool is_stream_ordered               = found && found->kind == memory_kind::stream_ordered;
  tool.blocks.end_allocation(given.dptr);
  if (is_stream_ordered)
  {
    tool.memory.free_in_order(host_stream, given.dptr, tool.sites.current());
  }
  return is_stream_ordered || given.dptr == 0 ? after_call{} : wait_for_owner(tool, found);
}

// Both wait for the GPU first.
template <class Parameters>
after_call free_pinned(collector& tool, const Parameters& given, const api_call&)
{
  const std::optional<live_allocation> freed = tool.memory.find(id_of(given.p));
  if (!freed)
  {
    return {};
  }
  tool.watch.end_watches_in(freed->range);
  tool.flags.forget(freed->range);
  tool.kernels.remove(freed->range);
  tool.blocks.end_allocation(freed->range.begin);
  return wait_for_owner(tool, freed);
}

template <class Parameters>
after_call register_memory(collector& tool, const Parameters& given, const api_call& call)
{
  allocate(tool, nullptr, call);
  return on_success([&] { tool.memory.set_registered({id_of(given.p), id_of(given.p) + given.bytesize}); });
}

after_call map_memory(collector& tool, const cuMemMap_params& given, const api_call& call)
{
  attach_memory(tool, nullptr, call);
  return on_success([&] {
    auto lock                = tool.session.lock();
    tool.mappings[given.ptr] = given.handle;
    if (++tool.mapping_counts[given.handle] > 1)
    {
      lock.unlock();
      tool.session.count_unchecked(reason::aliased_mappings, 1, tool.sites.current());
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

// NCCL asks this of a buffer that it registers for a peer or a network card.
void look_up_buffer(collector& tool, std::uint64_t address)
{
  if (tool.collectives.is_in_use() && tool.memory.find(address) && allocates_for_nccl(tool.stacks.current()))
  {
    tool.collectives.add_shared_buffer(address);
  }
}

after_call get_address_range(collector& tool, const cuMemGetAddressRange_v2_params& given, const api_call&)
{
  look_up_buffer(tool, given.dptr);
  return {};
}

after_call retain_allocation(collector& tool, const cuMemRetainAllocationHandle_params& given, const api_call&)
{
  look_up_buffer(tool, id_of(given.addr));
  return {};
}

after_call share_memory(collector& tool, void*, const api_call& call)
{
  attach_memory(tool, nullptr, call);
  return on_success([&] { tool.session.count_unchecked(reason::ipc, 1, tool.sites.current()); });
}

after_call create_texture(collector& tool, void*, const api_call&)
{
  return on_success([&] { tool.session.count_unchecked(reason::textures, 1, tool.sites.current()); });
}

} // namespace

void add_allocation(collector& tool, id stream, const live_allocation& made, id site)
{
  if (!made.range.empty())
  {
    tool.blocks.forget(made.range);
    tool.collectives.add_allocation(made);
    tool.libraries.add_allocation(made);
    tool.memory.add(stream, made, site);
  }
}

// The driver announces an allocation once for each context that can address it, also for one that is created later.
void memory_allocated(collector& tool, const Sanitizer_ResourceMemoryData& memory, bool is_host)
{
  const std::optional<live_allocation> known = tool.memory.find(memory.address);
  if (known
      && ((memory.flags & SANITIZER_MEMORY_FLAG_PEER) != 0
          || (known->context != memory.context && tool.streams.has_context(known->context))))
  {
    return;
  }
  const allocation_call& call = this_thread().allocation;
  const bool is_enlarged      = is_host && memory.size == pages_around({0, call.requested_bytes}).size();
  const std::uint64_t size    = is_enlarged ? call.requested_bytes : memory.size;
  CUcontext context           = call.context != nullptr ? call.context : memory.context;
  live_allocation made{{memory.address, memory.address + size},
                       is_host ? memory_kind::pinned : memory_kind::device,
                       tool.streams.has_context(context) ? context : nullptr,
                       call.owner,
                       memory.size - size};

  if ((memory.flags & SANITIZER_MEMORY_FLAG_MANAGED) != 0)
  {
    made.kind = memory_kind::managed;
  }
  add_allocation(tool, host_stream, made, tool.sites.current());
}

// A context that is destroyed also gives up the memory of the others.
void memory_freed(collector& tool, const Sanitizer_ResourceMemoryData& memory)
{
  const std::optional<live_allocation> known = tool.memory.find(memory.address);
  const bool is_anothers = known && tool.streams.has_context(known->context) && memory.context != nullptr
                        && !tool.streams.has_context(memory.context);
  if ((memory.flags & SANITIZER_MEMORY_FLAG_PEER) == 0 && !is_anothers && known)
  {
    tool.kernels.remove(known->range);
    tool.blocks.forget(known->range);
    tool.memory.remove(memory.address);
  }
}

void add_memory_handlers(call_table& table)
{
  RACES_ON_BOTH(cuMemAllocAsync, ptsz, allocate_async);
  RACES_ON_BOTH(cuMemAllocFromPoolAsync, ptsz, allocate_async);
  RACES_ON_BOTH(cuMemFreeAsync, ptsz, free_async);
  RACES_ON(cuMemAlloc_v2, allocate_on_device);
  RACES_ON(cuMemAllocManaged, allocate_on_device);
  table.add(SANITIZER_CBID_DRIVER_API_cuMemAllocPitch_v2, false, allocate);
  table.add(SANITIZER_CBID_DRIVER_API_cuMemSetAccess, false, attach_memory);
  RACES_ON(cuMemHostAlloc, allocate_pinned);
  RACES_ON(cuMemAllocHost_v2, allocate_pinned);
  RACES_ON(cuMemGetAddressRange_v2, get_address_range);
  RACES_ON(cuMemRetainAllocationHandle, retain_allocation);
  table.add(SANITIZER_CBID_DRIVER_API_cuCtxEnablePeerAccess, false, enable_peer_access);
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
