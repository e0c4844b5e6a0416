#include "memory_map.h"

#include "call_sites.h"
#include "host_watch.h"
#include "node_sites.h"
#include "ordering.h"

namespace races
{
namespace
{

struct live_allocation
{
  byte_range range;
  memory_kind kind;
};

struct memory_state
{
  range_map<live_allocation> live;
  range_map<byte_range> registered;
  std::map<CUdeviceptr, CUmemGenericAllocationHandle> mappings;
  std::map<CUmemGenericAllocationHandle, std::size_t> mapping_counts;
};

void add_allocation(id stream, byte_range range, memory_kind kind, id site)
{
  operation op = make_operation(operation_kind::allocate, stream, 0, site);
  op.address   = range.begin;
  op.value     = range.size();
  op.memory    = kind;
  const locked_session locked;
  if (!range.empty())
  {
    immortal<memory_state>().live.assign(range, {range, kind});
    emit(std::move(op));
  }
}

std::optional<live_allocation> remove_allocation(std::uint64_t address)
{
  auto& live = immortal<memory_state>().live;
  const locked_session locked;
  const live_allocation* const found = live.find(address);
  if (found == nullptr)
  {
    return std::nullopt;
  }
  const live_allocation removed = *found;
  live.erase(removed.range);
  immortal<memory_state>().registered.erase(removed.range);
  return removed;
}

template <class Parameters>
after_call allocate_async(const Parameters& given, const api_call& call)
{
  const std::optional<stream_info> stream = running_stream(given.hStream, call);
  if (!stream)
  {
    return note_captured_node(given.hStream, call);
  }
  return on_success([&given, stream] {
    allocate_in_order(stream->number, {*given.dptr, *given.dptr + given.bytesize}, current_site());
  });
}

// Before the call, since another thread may be given the address as soon as it is free.
template <class Parameters>
after_call free_async(const Parameters& given, const api_call& call)
{
  const std::optional<stream_info> stream = running_stream(given.hStream, call);
  if (!stream)
  {
    return note_captured_node(given.hStream, call);
  }
  free_in_order(stream->number, given.dptr, current_site());
  return {};
}

after_call free_device(const cuMemFree_v2_params& given, const api_call&)
{
  bool is_stream_ordered = false;
  {
    const locked_session locked;
    const live_allocation* const found = immortal<memory_state>().live.find(given.dptr);
    is_stream_ordered                  = found != nullptr && found->kind == memory_kind::stream_ordered;
  }
  if (is_stream_ordered)
  {
    free_in_order(host_stream, given.dptr, current_site());
  }
  return is_stream_ordered || given.dptr == 0 ? after_call{} : wait_for(model_event::after_context());
}

// Both wait for the GPU first.
template <class Parameters>
after_call free_pinned(const Parameters& given, const api_call&)
{
  const std::optional<byte_range> freed = with_lock([&] { return pinned_allocation(id_of(given.p)); });
  if (!freed)
  {
    return {};
  }
  end_watches_in(*freed);
  return wait_for(model_event::after_context());
}

template <class Parameters>
after_call register_memory(const Parameters& given, const api_call&)
{
  return on_success([range = byte_range{id_of(given.p), id_of(given.p) + given.bytesize}] {
    const locked_session locked;
    immortal<memory_state>().registered.assign(range, range);
  });
}

after_call map_memory(const cuMemMap_params& given, const api_call&)
{
  return on_success([&given] {
    memory_state& state = immortal<memory_state>();
    const locked_session locked;
    state.mappings[given.ptr] = given.handle;
    if (++state.mapping_counts[given.handle] > 1)
    {
      count_unchecked("aliased_mappings");
    }
  });
}

after_call unmap_memory(const cuMemUnmap_params& given, const api_call&)
{
  memory_state& state = immortal<memory_state>();
  const locked_session locked;
  auto at = state.mappings.lower_bound(given.ptr);
  for (; at != state.mappings.end() && at->first < given.ptr + given.size; at = state.mappings.erase(at))
  {
    if (--state.mapping_counts[at->second] == 0)
    {
      state.mapping_counts.erase(at->second);
    }
  }
  return {};
}

after_call share_memory(void*, const api_call&)
{
  return on_success([] { count_unchecked("ipc"); });
}

after_call create_texture(void*, const api_call&)
{
  return on_success([] { count_unchecked("textures"); });
}

} // namespace

void memory_allocated(const Sanitizer_ResourceMemoryData& memory, bool is_host)
{
  const bool managed = (memory.flags & SANITIZER_MEMORY_FLAG_MANAGED) != 0;
  if (managed)
  {
    count_unchecked("managed");
  }
  // Enabling peer access announces memory again.
  if ((memory.flags & SANITIZER_MEMORY_FLAG_PEER) == 0 || !with_lock([&] { return is_allocated(memory.address); }))
  {
    const memory_kind kind = managed ? memory_kind::managed : (is_host ? memory_kind::pinned : memory_kind::device);
    add_allocation(host_stream, {memory.address, memory.address + memory.size}, kind, current_site());
  }
}

void memory_freed(const Sanitizer_ResourceMemoryData& memory)
{
  if ((memory.flags & SANITIZER_MEMORY_FLAG_PEER) == 0)
  {
    remove_allocation(memory.address);
  }
}

void allocate_in_order(id stream, byte_range range, id site)
{
  add_allocation(stream, range, memory_kind::stream_ordered, site);
}

void free_in_order(id stream, std::uint64_t address, id site)
{
  operation op = make_operation(operation_kind::free, stream, 0, site);
  op.address   = address;
  if (remove_allocation(address))
  {
    emit(std::move(op));
  }
}

bool is_allocated(std::uint64_t address)
{
  return immortal<memory_state>().live.find(address) != nullptr;
}

bool overlaps_pinned(byte_range range)
{
  bool found = false;
  immortal<memory_state>().live.for_each(
    range, [&](byte_range, const live_allocation& each) { found = found || each.kind == memory_kind::pinned; });
  return found;
}

byte_range pinned_pages(byte_range range)
{
  const byte_range* const registered = immortal<memory_state>().registered.find(range.begin);
  return registered != nullptr ? *registered : byte_range{0, std::uint64_t{1} << 63U};
}

std::optional<byte_range> pinned_allocation(std::uint64_t address)
{
  const live_allocation* const found = immortal<memory_state>().live.find(address);
  return found != nullptr && found->kind == memory_kind::pinned ? std::optional{found->range} : std::nullopt;
}

void watch_memory()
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
    on_api(call, false, share_memory);
  }
  on_api(SANITIZER_CBID_DRIVER_API_cuTexObjectCreate, false, create_texture);
  on_api(SANITIZER_CBID_DRIVER_API_cuSurfObjectCreate, false, create_texture);
}

} // namespace races
