// Sets a launch's bits in the table.
//
// A patch has about a dozen registers, and pays for any more with local memory at every call. So the usual case is
// inlined and short, and all others are functions of their own.

#pragma once

#include "table.h"

namespace races::device
{

// A stale value from the L1 cache only costs an atomic operation.
__device__ __forceinline__ std::uint64_t cached(const std::uint64_t* address)
{
  std::uint64_t value = 0;
  asm volatile("ld.global.ca.u64 %0, [%1];" : "=l"(value) : "l"(address));
  return value;
}

__device__ __forceinline__ std::uint32_t cached(const std::uint32_t* address)
{
  std::uint32_t value = 0;
  asm volatile("ld.global.ca.u32 %0, [%1];" : "=r"(value) : "l"(address));
  return value;
}

__device__ __forceinline__ unsigned own_lane()
{
  unsigned lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// The table's address plus this kernel's slot.
struct marker
{
  std::uint64_t data;

  __device__ __forceinline__ explicit marker(void* callback_data)
  {
    std::uint64_t grid_id = 0;
    asm("mov.u64 %0, %%gridid;" : "=l"(grid_id));
    const std::uint32_t code = reinterpret_cast<std::uint64_t>(callback_data) % table_alignment;
    data                     = ((reinterpret_cast<std::uint64_t>(callback_data) & ~finds_early_accesses) ^ code)
                             | slot_block::from_code(code).slot_for(grid_id);
  }

  [[nodiscard]] __device__ __forceinline__ std::uint32_t slot() const
  {
    return data % slot_count;
  }

  [[nodiscard]] __device__ __forceinline__ table& marks() const
  {
    return *reinterpret_cast<table*>(data & ~std::uint64_t{slot_count - 1});
  }

  [[nodiscard]] __device__ __forceinline__ std::uint32_t* words_at(std::uint32_t index, std::uint32_t leaf_count) const
  {
    return reinterpret_cast<leaf*>(marks().keys() + leaf_count)[index].words;
  }
};

// Finds or adds a leaf. Null if the table is full.
__device__ __forceinline__ std::uint32_t* words_of(marker launch, std::uint32_t layer, std::uint64_t number)
{
  const std::uint64_t key   = make_key(launch.slot(), layer, number);
  const std::uint32_t count = cached(&launch.marks().leaf_count);
  std::uint32_t hash        = hash_of(key);
#pragma unroll 1
  for (int probe = 0; probe < most_probes; ++probe, hash = next_hash(hash))
  {
    const std::uint32_t index = __umulhi(hash, count);
    std::uint64_t* const at   = launch.marks().keys() + index;
    std::uint64_t found       = cached(at);
    if (found == 0)
    {
      asm volatile("atom.global.cas.b64 %0, [%1], 0, %2;" : "=l"(found) : "l"(at), "l"(key));
    }
    if (found == key || found == 0)
    {
      return launch.words_at(index, count);
    }
  }
  launch.marks().status[launch.slot()].table_full = true;
  return nullptr;
}

// Looking first stalls the thread, so it pays only where many threads are likely to set the same bits.
__device__ __forceinline__ void set_in_word(std::uint32_t* word, std::uint32_t mask, bool look_first)
{
  if (!look_first || (cached(word) & mask) != mask)
  {
    asm volatile("red.global.or.b32 [%0], %1;" ::"l"(word), "r"(mask));
  }
}

inline __device__ __noinline__ void set_bits(marker launch, std::uint64_t bit, std::uint32_t layer, std::uint32_t count)
{
  std::uint32_t* words = nullptr;
#pragma unroll 1
  while (count != 0)
  {
    const std::uint32_t in_leaf = bit % leaf_bits;
    if (words == nullptr || in_leaf == 0)
    {
      words = words_of(launch, layer, bit >> leaf_shift);
    }
    if (words == nullptr)
    {
      return;
    }
    const std::uint32_t here = min(32 - (in_leaf % 32), count);
    set_in_word(words + (in_leaf / 32), (~0U >> (32 - here)) << (in_leaf % 32), false);
    bit += here;
    count -= here;
  }
}

// The size is not 0.
__device__ __forceinline__ void mark(marker launch, std::uint32_t kind, std::uint64_t address, std::uint32_t size)
{
  const bool whole_sectors  = (address | size) % (1U << sector_shift) == 0;
  const std::uint64_t bit   = whole_sectors ? address >> sector_shift : address;
  const std::uint32_t count = whole_sectors ? size >> sector_shift : size;
  const std::uint32_t layer = whole_sectors ? kind + sectors : kind;

  const std::uint64_t key    = make_key(launch.slot(), layer, bit >> leaf_shift);
  const std::uint32_t leaves = cached(&launch.marks().leaf_count);
  const std::uint32_t index  = __umulhi(hash_of(key), leaves);
  if ((bit % 32) + count > 32 || cached(launch.marks().keys() + index) != key)
  {
    return set_bits(launch, bit, layer, count);
  }
  set_in_word(
    launch.words_at(index, leaves) + (bit % leaf_bits / 32), (~0U >> (32 - count)) << (bit % 32), layer < sectors);
}

// Lanes whose accesses touch or repeat each other form a run, which its first lane marks.
__device__ __forceinline__ void
mark_in_warp(marker launch, std::uint32_t kind, std::uint64_t address, std::uint32_t size)
{
  const unsigned lane          = own_lane();
  const unsigned lanes         = __activemask();
  const std::uint64_t tagged   = address | (std::uint64_t{(kind << 6U) | size} << 56U);
  const std::uint64_t distance = tagged - __shfl_up_sync(lanes, tagged, 1);
  const bool continues         = (((lanes << 1U) >> lane) & 1U) != 0 && (distance == size || distance == 0);
  const unsigned followers     = __ballot_sync(lanes, continues) >> lane >> 1U;
  const int last_lane          = static_cast<int>(lane) + __ffs(static_cast<int>(~followers)) - 1;
  const std::uint32_t last     = __shfl_sync(lanes, static_cast<std::uint32_t>(address), last_lane);
  if (!continues)
  {
    mark(launch, kind, address, last - static_cast<std::uint32_t>(address) + size);
  }
}

} // namespace races::device
