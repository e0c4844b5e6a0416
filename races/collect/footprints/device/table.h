// The table in GPU memory in which patched kernels mark the bytes that they touch.
//
// It is one hash table for all launches of a context. A key names a launch's slot, a layer and an address range, and
// its leaf is a bitmap of that range. Leaves are removed while other kernels insert, so a key can come to have two
// leaves; both are read, and that does no harm.

#pragma once

#include <cstdint>

#ifdef __CUDACC__
#  define RACES_SHARED __host__ __device__ __forceinline__
#else
#  define RACES_SHARED inline
#endif

namespace races::device
{

// Each running kernel marks under a slot of its own. Slot 0 marks nothing.
constexpr std::uint32_t slot_count      = 1U << 20U;
constexpr std::uint32_t table_alignment = 2 * slot_count;

// The upper half of the slots is for what the kernels of the lower half do before their grid waits. Such accesses are
// told apart only if the callback data has this bit.
constexpr std::uint32_t early_slots          = slot_count / 2;
constexpr std::uint64_t finds_early_accesses = std::uint64_t{1} << 63U;

// A bit for each instruction that can run only before its kernel's grid wait, by its address modulo 256 MiB.
constexpr std::uint32_t early_code_bytes = 1U << 21U;

RACES_SHARED constexpr std::uint32_t code_bit_of(std::uint64_t address)
{
  return address / 16 % (std::uint64_t{8} * early_code_bytes);
}

// The driver gives all kernels in a chain of graph nodes the same callback data, so a launch has a block of slots, and
// its kernels' consecutive grid ids choose among them. The callback data is the table's address plus the block's code.
struct slot_block
{
  std::uint32_t first = 0; // A multiple of the size.
  std::uint32_t size  = 0; // A power of two, or 0 for no block.

  [[nodiscard]] RACES_SHARED std::uint32_t code() const
  {
    return (2 * first) + size;
  }

  RACES_SHARED static slot_block from_code(std::uint32_t code)
  {
    const std::uint32_t size = code & (0 - code);
    return {(code - size) / 2, size};
  }

  [[nodiscard]] RACES_SHARED std::uint32_t slot_for(std::uint32_t grid_id) const
  {
    return size == 0 ? 0 : first + (grid_id & (size - 1));
  }
};

constexpr std::uint32_t leaf_shift = 15;
constexpr std::uint32_t leaf_bits  = 1U << leaf_shift;
constexpr std::uint32_t leaf_words = leaf_bits / 32;

// The first four layers have a bit for each byte, one layer for each kind of access. The next four have one for each
// sector, which is all that coalesced accesses need.
constexpr std::uint32_t read_layer   = 0;
constexpr std::uint32_t write_layer  = 1;
constexpr std::uint32_t atomic       = 2; // Added to either.
constexpr std::uint32_t sectors      = 4;
constexpr std::uint32_t sector_shift = 5;
constexpr std::uint32_t loaded_maps  = 8; // A bit for each tensor map that was loaded from.
constexpr std::uint32_t known_boxes  = 9; // Scratch space, which is not read back.
constexpr std::uint32_t early_bounds = 10; // Its leaves are hash tables of `instruction_bounds`.

RACES_SHARED constexpr std::uint64_t make_key(std::uint32_t slot, std::uint32_t layer, std::uint64_t leaf)
{
  return (std::uint64_t{(slot << 4U) | layer} << 40U) | leaf;
}

RACES_SHARED constexpr std::uint32_t slot_of(std::uint64_t key)
{
  return key >> 44U;
}

RACES_SHARED constexpr std::uint32_t layer_of(std::uint64_t key)
{
  return (key >> 40U) & 15U;
}

RACES_SHARED constexpr std::uint64_t first_bit_of(std::uint64_t key)
{
  return (key << 24U >> 24U) << leaf_shift;
}

// A key's leaf is at one of the places that these hashes give.
constexpr int most_probes = 64;

RACES_SHARED constexpr std::uint32_t hash_of(std::uint64_t key)
{
  return (key * 0x9E3779B97F4A7C15) >> 32U;
}

RACES_SHARED constexpr std::uint32_t next_hash(std::uint32_t hash)
{
  return (hash * 747796405U) + 2891336453U;
}

struct alignas(4) launch_status
{
  bool table_full;
  bool unknown_access;
  bool has_system_store; // A volatile one, or an atomic operation of system scope.
  // A kernel of ours that this one's grid wait would wait for is running. In the early slot: this one has accessed
  // memory since that one last looked.
  bool is_lingering;
};

struct leaf
{
  std::uint32_t words[leaf_words];
};

// Where one instruction has accessed memory.
struct alignas(32) instruction_bounds
{
  unsigned long long tag; // Its address, plus 1 if it writes.
  unsigned long long inverted_begin; // Both only grow.
  unsigned long long end;
};

constexpr std::uint32_t bounds_in_leaf = sizeof(leaf) / sizeof(instruction_bounds);

// It is followed by its keys and then its leaves.
struct alignas(256) table
{
  std::uint32_t leaf_count; // A multiple of 32.
  bool maps_understood;
  alignas(128) std::uint32_t records_used;
  std::uint32_t copies_used;
  launch_status status[slot_count];
  std::uint32_t finished_in_round[slot_count];
  std::uint8_t early_code[early_code_bytes];

  RACES_SHARED std::uint64_t* keys()
  {
    return reinterpret_cast<std::uint64_t*>(this + 1);
  }

  RACES_SHARED leaf* leaves()
  {
    return reinterpret_cast<leaf*>(keys() + leaf_count);
  }
};

// A leaf whose bits are one run is read back as that run, and any other is copied.
struct leaf_record
{
  std::uint64_t key; // 0 after the last record.
  std::uint32_t begin; // The number of the copy, if `end` is 0.
  std::uint32_t end;
};

// Pinned memory through which the host names finished launches, and receives their leaves.
struct exchange
{
  static constexpr std::uint32_t most_launches = 1U << 18U;
  static constexpr std::uint32_t most_records  = 1U << 16U;
  static constexpr std::uint32_t most_copies   = 2048;

  std::uint32_t slots[most_launches];
  launch_status status[most_launches];
  bool leaves_left;
  bool is_launched[early_slots]; // For a lingering kernel: the launch after it has been made.
  std::uint8_t early_code[early_code_bytes]; // The source of the table's.
  leaf_record records[most_records];
  alignas(256) leaf copies[most_copies];
};

} // namespace races::device
