#include "memory.h"

#include "streams.h"

#include <set>
#include <sys/mman.h>
#include <unistd.h>

namespace scripted
{
namespace
{

constexpr std::size_t arena_bytes = 1U << 30U;

struct allocation
{
  std::size_t size;
  CUcontext context;
  bool is_stream_ordered;
  bool is_managed = false;
};

// It is never unmapped, so a use after a free does no harm.
struct arena
{
  CUdeviceptr base;
  std::map<CUdeviceptr, allocation> live{};

  [[nodiscard]] bool holds(CUdeviceptr address) const
  {
    return address - base < arena_bytes;
  }

  // Takes the first gap, so that freed addresses come back. As on a GPU, small allocations share pages.
  CUdeviceptr take(const allocation& wanted)
  {
    const std::size_t alignment = wanted.size >= 1U << 20U ? getpagesize() : 512;
    CUdeviceptr address         = base;
    for (auto at = live.begin(); at != live.end() && at->first < address + wanted.size; ++at)
    {
      address = (at->first + at->second.size + alignment - 1) / alignment * alignment;
    }
    require(wanted.size != 0);
    require(wanted.size <= base + arena_bytes - address, CUDA_ERROR_OUT_OF_MEMORY);
    live.emplace(address, wanted);
    return address;
  }

  [[nodiscard]] const allocation& starting_at(CUdeviceptr address) const
  {
    require(live.count(address) != 0);
    return live.at(address);
  }
};

CUdeviceptr map_arena(int flags, int file)
{
  void* const memory = mmap(nullptr, arena_bytes, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
  require(memory != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return reinterpret_cast<CUdeviceptr>(memory);
}

struct address_space
{
  arena device{map_arena(MAP_PRIVATE | MAP_ANONYMOUS, -1)};
  arena pinned{};
  CUdeviceptr pinned_alias = 0;
  std::set<CUcontext> contexts; // Those that have allocated.

  address_space()
  {
    const int file = memfd_create("pinned", MFD_CLOEXEC);
    require(ftruncate(file, arena_bytes) == 0, CUDA_ERROR_OUT_OF_MEMORY);
    pinned.base  = map_arena(MAP_SHARED, file);
    pinned_alias = map_arena(MAP_SHARED, file);
    close(file);
  }
};

void announce_memory(Sanitizer_CallbackId what, CUdeviceptr address, const allocation& memory)
{
  Sanitizer_ResourceMemoryData data{}; // NOLINT(bugprone-invalid-enum-default-initialization)
  data.address = address;
  data.size    = memory.size;
  data.context = memory.context;
  if (memory.is_managed)
  {
    data.flags = SANITIZER_MEMORY_FLAG_MANAGED;
  }
  else if (global<address_space>().pinned.holds(address))
  {
    data.flags = SANITIZER_MEMORY_FLAG_HOST_MAPPED | SANITIZER_MEMORY_FLAG_HOST_PINNED;
  }
  deliver(SANITIZER_CB_DOMAIN_RESOURCE, what, &data);
  // As on a GPU, the device's other contexts can address it too.
  for (CUcontext other : std::set{global<address_space>().contexts})
  {
    if (other != memory.context && !memory.is_stream_ordered)
    {
      data.context = other;
      deliver(SANITIZER_CB_DOMAIN_RESOURCE, what, &data);
    }
  }
}

CUdeviceptr allocate(arena& from, Sanitizer_CallbackId what, const allocation& wanted)
{
  const CUdeviceptr address = from.take(wanted);
  global<address_space>().contexts.insert(wanted.context);
  announce_memory(what, address, wanted);
  return address;
}

void* allocate_pinned(std::size_t size)
{
  return reinterpret_cast<void*>(allocate(
    global<address_space>().pinned, SANITIZER_CBID_RESOURCE_HOST_MEMORY_ALLOC, {size, required_context(), false}));
}

void release(arena& from, CUdeviceptr address)
{
  announce_memory(&from == &global<address_space>().pinned && !from.starting_at(address).is_managed
                    ? SANITIZER_CBID_RESOURCE_HOST_MEMORY_FREE
                    : SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_FREE,
                  address,
                  from.starting_at(address));
  from.live.erase(address);
}

void wait_and_release(arena& from, CUdeviceptr address)
{
  if (const allocation& memory = from.starting_at(address); !memory.is_stream_ordered)
  {
    wait_for(memory.context);
  }
  release(from, address);
}

} // namespace

memory_kind kind_of(CUdeviceptr address)
{
  const auto& memory = global<address_space>();
  if (memory.device.holds(address))
  {
    return memory_kind::device;
  }
  if (!memory.pinned.holds(address))
  {
    return memory_kind::pageable;
  }
  const auto next = memory.pinned.live.upper_bound(address);
  return next != memory.pinned.live.begin() && std::prev(next)->second.is_managed ? memory_kind::managed
                                                                                  : memory_kind::pinned;
}

CUdeviceptr allocate_device(std::size_t size)
{
  return allocate(
    global<address_space>().device, SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_ALLOC, {size, required_context(), false});
}

char* gpu_view(CUdeviceptr address)
{
  const auto& memory = global<address_space>();
  return reinterpret_cast<char*>(memory.pinned.holds(address) ? address - memory.pinned.base + memory.pinned_alias
                                                              : address);
}

void free_memory_of(CUcontext context)
{
  global<address_space>().contexts.erase(context);
  for (arena* const each : {&global<address_space>().device, &global<address_space>().pinned})
  {
    for (const auto& [address, memory] : std::map{each->live})
    {
      if (memory.context == context)
      {
        release(*each, address);
      }
    }
  }
}

SCRIPTED_FUNCTION(cuMemGetInfo)
{
  *given.free  = arena_bytes;
  *given.total = arena_bytes;
}

SCRIPTED_FUNCTION(cuMemAlloc)
{
  *given.dptr = allocate_device(given.bytesize);
}

SCRIPTED_FUNCTION(cuMemAllocManaged)
{
  *given.dptr = allocate(global<address_space>().pinned,
                         SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_ALLOC,
                         {given.bytesize, required_context(), false, true});
}

SCRIPTED_FUNCTION(cuMemFree)
{
  if (given.dptr != 0)
  {
    auto& memory = global<address_space>();
    wait_and_release(kind_of(given.dptr) == memory_kind::managed ? memory.pinned : memory.device, given.dptr);
  }
}

SCRIPTED_FUNCTION(cuMemHostAlloc)
{
  *given.pp = allocate_pinned(given.bytesize);
}

SCRIPTED_FUNCTION(cuMemAllocHost)
{
  *given.pp = allocate_pinned(given.bytesize);
}

SCRIPTED_FUNCTION(cuMemFreeHost)
{
  wait_and_release(global<address_space>().pinned, reinterpret_cast<CUdeviceptr>(given.p));
}

SCRIPTED_FUNCTION(cuMemAllocAsync)
{
  *given.dptr = allocate(global<address_space>().device,
                         SANITIZER_CBID_RESOURCE_MEMORY_ALLOC_ASYNC,
                         {given.bytesize, running(given.hStream).context, true});
}

SCRIPTED_FUNCTION(cuMemFreeAsync)
{
  arena& device       = global<address_space>().device;
  CUstream_st& stream = running(given.hStream);
  announce_memory(SANITIZER_CBID_RESOURCE_MEMORY_FREE_ASYNC, given.dptr, device.starting_at(given.dptr));
  const auto give_back = [&device, address = given.dptr] {
    device.live.erase(address);
    return true;
  };
  append(stream, {give_back});
}

SCRIPTED_FUNCTION(cuPointerGetAttributes)
{
  constexpr unsigned memory_types[] = {0, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE};
  for (unsigned index = 0; index < given.numAttributes; ++index)
  {
    const bool asks_type = given.attributes[index] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    require(asks_type || given.attributes[index] == CU_POINTER_ATTRIBUTE_IS_MANAGED, CUDA_ERROR_NOT_SUPPORTED);
    *static_cast<unsigned*>(given.data[index]) = asks_type ? memory_types[static_cast<int>(kind_of(given.ptr))]
                                                           : unsigned{kind_of(given.ptr) == memory_kind::managed};
  }
}

} // namespace scripted
