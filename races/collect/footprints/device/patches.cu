// The functions that the Compute Sanitizer API calls from the program's kernels at each access to global memory.

#include "marker.cuh"
#include "tensor_map.h"

#include <sanitizer_patching.h>

namespace
{

using namespace races::device;

// `bytes` has a bit for each byte that counts.
__device__ __noinline__ void
mark_some_bytes(marker launch, std::uint64_t address, std::uint32_t kind, std::uint32_t bytes)
{
#pragma unroll 1
  while (bytes != 0)
  {
    const std::uint32_t first = __ffs(static_cast<int>(bytes)) - 1;
    const std::uint32_t rest  = bytes & (bytes + (1U << first));
    mark(launch, kind, address + first, __popc(bytes ^ rest));
    bytes = rest;
  }
}

__device__ __noinline__ void add_bounds(marker launch, std::uint64_t tag, std::uint64_t address, std::uint64_t end)
{
  constexpr std::uint32_t probes = 4;
  const std::uint32_t hash       = hash_of(tag);
  auto* const entries            = reinterpret_cast<instruction_bounds*>(words_of(launch, early_bounds, hash >> 30U));
#pragma unroll 1
  for (std::uint32_t probe = 0; entries != nullptr && probe < probes; ++probe)
  {
    instruction_bounds& entry = entries[(hash + probe) % bounds_in_leaf];
    if (const unsigned long long owner = __ldcg(&entry.tag);
        owner == tag || (owner == 0 && (atomicCAS(&entry.tag, 0, tag) == 0 || __ldcg(&entry.tag) == tag)))
    {
      if (__ldcg(&entry.inverted_begin) < ~address)
      {
        atomicMax(&entry.inverted_begin, ~address);
      }
      if (__ldcg(&entry.end) < end)
      {
        atomicMax(&entry.end, end);
      }
      return;
    }
  }
}

__device__ __forceinline__ bool may_be_early(const void* data)
{
  return (reinterpret_cast<std::uint64_t>(data) & finds_early_accesses) != 0;
}

// The marker for an access of a launch that may overlap the kernels before it. A size of 0 is an unknown one.
__device__ __noinline__ marker
early_or_late(void* data, std::uint64_t pc, bool writes, std::uint64_t address, std::uint32_t size)
{
  marker launch{data};
  if (launch.slot() == 0)
  {
    return launch;
  }
  launch_status& status       = launch.marks().status[launch.slot()];
  volatile launch_status& now = status;
  const std::uint32_t bit     = code_bit_of(pc);
  const std::uint32_t word    = cached(reinterpret_cast<const std::uint32_t*>(launch.marks().early_code) + (bit / 32));
  launch_status seen{};
  const std::uint32_t status_word = cached(reinterpret_cast<const std::uint32_t*>(&status));
  memcpy(&seen, &status_word, sizeof seen);
  const bool lingers = seen.is_lingering && now.is_lingering; // It never becomes true while this kernel runs.
  if (lingers)
  {
    (&now)[early_slots].is_lingering = true;
  }
  if (lingers || ((word >> (bit % 32)) & 1U) != 0)
  {
    launch.data += early_slots;
    add_bounds(launch, pc + (writes ? 1 : 0), address, size != 0 ? address + size : ~std::uint64_t{0});
  }
  return launch;
}

__device__ __forceinline__ marker
marker_for(void* data, std::uint64_t pc, bool writes, std::uint64_t address, std::uint32_t size)
{
  return may_be_early(data) ? early_or_late(data, pc, writes, address, size) : marker{data};
}

__device__ __forceinline__ void
mark_access(marker launch, std::uint64_t address, std::uint32_t size, std::uint32_t flags, const void* used)
{
  constexpr std::uint32_t strong = SANITIZER_MEMORY_DEVICE_FLAG_SCOPE_GPU | SANITIZER_MEMORY_DEVICE_FLAG_SCOPE_SYS
                                 | SANITIZER_MEMORY_DEVICE_FLAG_ATOMSYS;
  if (launch.slot() == 0 || (flags & SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH) != 0)
  {
    return;
  }
  const bool writes        = (flags & SANITIZER_MEMORY_DEVICE_FLAG_WRITE) != 0;
  const std::uint32_t kind = (writes ? write_layer : read_layer) + ((flags & strong) != 0 ? atomic : 0);
  // The compiler may widen a load over a structure's members that the kernel does not use.
  const std::uint32_t all   = ~0U >> (32 - size);
  const std::uint32_t bytes = !writes && used != nullptr ? *static_cast<const std::uint32_t*>(used) & all : all;
  bytes == all ? mark_in_warp(launch, kind, address, size) : mark_some_bytes(launch, address, kind, bytes);
}

__device__ __forceinline__ bool is_system_store(std::uint32_t flags)
{
  return (flags & SANITIZER_MEMORY_DEVICE_FLAG_WRITE) != 0
      && (flags & (SANITIZER_MEMORY_DEVICE_FLAG_SCOPE_SYS | SANITIZER_MEMORY_DEVICE_FLAG_ATOMSYS)) != 0;
}

// A function of its own, so that other accesses do not pay for its registers.
__device__ __noinline__ void mark_unusual_access(
  void* data, std::uint64_t pc, std::uint64_t address, std::uint32_t size, std::uint32_t flags, const void* used)
{
  if (const marker launch{data};
      is_system_store(flags) && launch.slot() != 0 && !launch.marks().status[launch.slot()].has_system_store)
  {
    launch.marks().status[launch.slot()].has_system_store = true;
  }
  mark_access(
    marker_for(data, pc, (flags & SANITIZER_MEMORY_DEVICE_FLAG_WRITE) != 0, address, size), address, size, flags, used);
}

// Bulk and tensor copies belong to a whole warp, whose active lanes all report the same.
__device__ __forceinline__ unsigned rank_in_warp(unsigned lanes)
{
  return __popc(lanes & ((1U << own_lane()) - 1));
}

__device__ __forceinline__ void
mark_bulk(void* data, std::uint64_t pc, std::uint32_t kind, std::uint64_t address, std::uint32_t blocks)
{
  constexpr std::uint32_t block_bytes = 16;
  const marker launch                 = marker_for(data, pc, kind != read_layer, address, blocks * block_bytes);
  if (launch.slot() != 0 && blocks != 0 && rank_in_warp(__activemask()) == 0)
  {
    mark(launch, kind, address, blocks * block_bytes);
  }
}

// Many blocks load the same box. One that is forgotten is only marked again.
__device__ __forceinline__ bool is_new_box(marker launch, std::uint64_t hash)
{
  constexpr std::uint32_t leaves = 16;
  auto* const known = reinterpret_cast<unsigned long long*>(words_of(launch, known_boxes, (hash >> 40U) % leaves));
  return known != nullptr && atomicExch(known + (hash % (leaf_words / 2)), hash) != hash;
}

// The lanes share the box's rows.
__device__ __noinline__ void mark_box(marker launch, const tensor_map& map, const int* corner, unsigned lanes)
{
  const std::int64_t begin = max(corner[0], 0);
  const std::int64_t end   = min(static_cast<long long>(corner[0]) + map.box(0), static_cast<long long>(map.extent(0)));
  const auto rows_in       = [&](unsigned dimension) {
    return (map.box(dimension) + map.step(dimension) - 1) / map.step(dimension);
  };
  unsigned rows = begin < end ? 1 : 0;
#pragma unroll 1
  for (unsigned dimension = 1; dimension < map.rank(); ++dimension)
  {
    rows *= rows_in(dimension);
  }
#pragma unroll 1
  for (unsigned row = rank_in_warp(lanes); row < rows; row += __popc(lanes))
  {
    std::uint64_t address = map.base() + (begin * map.element_size());
    bool inside           = true;
#pragma unroll 1
    for (unsigned dimension = 1, rest = row; dimension < map.rank(); ++dimension)
    {
      const unsigned count = rows_in(dimension);
      // A negative index wraps beyond the extent.
      const std::uint64_t index = corner[dimension] + (std::int64_t{rest % count} * map.step(dimension));
      inside                    = inside && index < map.extent(dimension);
      address += index * map.stride(dimension);
      rest /= count;
    }
    if (inside)
    {
      mark(launch, read_layer, address, (end - begin) * map.element_size());
    }
  }
}

} // namespace

#define RACES_PATCH extern "C" __device__ __noinline__ SanitizerPatchResult

RACES_PATCH
races_access(void* data, std::uint64_t pc, void* pointer, std::uint32_t size, std::uint32_t flags, const void* used)
{
  const auto address = reinterpret_cast<std::uint64_t>(pointer);
  may_be_early(data) || is_system_store(flags) ? mark_unusual_access(data, pc, address, size, flags, used)
                                               : mark_access(marker{data}, address, size, flags, used);
  return SANITIZER_PATCH_SUCCESS;
}

RACES_PATCH
races_async_copy(void* data, std::uint64_t pc, void* source, std::uint32_t, std::uint32_t size, std::uint32_t zero_fill)
{
  const auto address = reinterpret_cast<std::uint64_t>(source);
  if (marker{data}.slot() != 0 && source != nullptr && zero_fill < size)
  {
    mark_in_warp(marker_for(data, pc, false, address, size), read_layer, address, size - zero_fill);
  }
  return SANITIZER_PATCH_SUCCESS;
}

RACES_PATCH races_bulk_load(void* data,
                            std::uint64_t pc,
                            std::uint64_t source,
                            std::uint32_t,
                            std::uint32_t,
                            std::uint32_t mask_and_size,
                            std::uint32_t)
{
  mark_bulk(data, pc, read_layer, source, mask_and_size & 0xFFFFU);
  return SANITIZER_PATCH_SUCCESS;
}

RACES_PATCH races_bulk_store(void* data,
                             std::uint64_t pc,
                             std::uint64_t target,
                             std::uint32_t,
                             std::uint32_t mask_and_size,
                             std::uint32_t is_masked)
{
  const marker launch{data};
  if (is_masked == 0)
  {
    mark_bulk(data, pc, write_layer, target, mask_and_size & 0xFFFFU);
  }
  else if (launch.slot() != 0)
  {
    launch.marks().status[launch.slot()].unknown_access = true;
  }
  return SANITIZER_PATCH_SUCCESS;
}

RACES_PATCH races_bulk_reduce(void* data, std::uint64_t pc, std::uint64_t target, std::uint32_t, std::uint32_t blocks)
{
  mark_bulk(data, pc, write_layer + atomic, target, blocks);
  return SANITIZER_PATCH_SUCCESS;
}

RACES_PATCH races_tensor_load(void* data,
                              std::uint64_t pc,
                              std::uint64_t map_address,
                              std::uint32_t,
                              std::uint32_t,
                              int x,
                              int y,
                              int z,
                              int v,
                              int w,
                              std::uint32_t rank,
                              std::uint32_t,
                              std::uint32_t,
                              std::uint32_t mode)
{
  const marker launch = marker_for(data, pc, false, 0, 0);
  if (launch.slot() == 0)
  {
    return SANITIZER_PATCH_SUCCESS;
  }
  const auto pair = [](int low, int high) {
    return static_cast<std::uint32_t>(low) | (static_cast<std::uint64_t>(high) << 32U);
  };
  std::uint64_t hash   = mix(mix(0, map_address), pair(x, rank > 1 ? y : 0));
  hash                 = mix(mix(hash, pair(rank > 2 ? z : 0, rank > 3 ? v : 0)), rank > 4 ? w : 0);
  const unsigned lanes = __activemask();
  if (__any_sync(lanes, rank_in_warp(lanes) == 0 && is_new_box(launch, hash)) == 0)
  {
    return SANITIZER_PATCH_SUCCESS;
  }
  const auto& map = *reinterpret_cast<const tensor_map*>(map_address);
  if (rank_in_warp(lanes) == 0)
  {
    set_bits(launch, map.bit(), loaded_maps, 1);
  }
  const bool is_understood = launch.marks().maps_understood && map.is_plain() && map.rank() == rank;
  if (is_understood && mode == SANITIZER_LOAD_TILED && !map.is_im2col())
  {
    const int corner[tensor_map::most_dimensions] = {x, y, z, v, w};
    mark_box(launch, map, corner, lanes);
  }
  else if (!is_understood || !map.is_im2col()) // The host deals with those.

  {
    launch.marks().status[launch.slot()].unknown_access = true;
  }
  __syncwarp(lanes);
  return SANITIZER_PATCH_SUCCESS;
}

// The device heap hands one kernel's memory to another under locks that are not patched. This stands for those locks.
RACES_PATCH races_use_heap(void* data)
{
  constexpr std::uint64_t unused_address = 8;
  if (const marker launch{data}; launch.slot() != 0)
  {
    mark(launch, write_layer + atomic, unused_address, 1);
  }
  return SANITIZER_PATCH_SUCCESS;
}
