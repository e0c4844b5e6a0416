// The program's live allocations.

#pragma once

#include "session.h"

#include <cuda.h>

#include <optional>

namespace races
{

struct live_allocation
{
  byte_range range;
  memory_kind kind;
  CUcontext context = nullptr;
  memory_owner owner{};
  std::uint64_t padding = 0; // Bytes after it that nobody uses.
  bool is_registered    = false; // The program's own memory, beyond which may lie a stack.
  bool is_graphs        = false; // A graph's node allocates it, at the same address in each launch.
  id site               = 0;
  id number             = 0;

  bool has_blocks = false; // A caching allocator divides it.

  [[nodiscard]] bool is_shared() const
  {
    return (kind == memory_kind::pinned || kind == memory_kind::managed) && owner != memory_owner::nccl;
  }
};

// What a pointer may be used to reach: a caching allocator's block, or else one of the driver's allocations.
struct buffer
{
  byte_range range; // It is empty for a pointer to no live buffer.
  std::uint64_t size = 0; // What the program asked for, which may be less.
  id number          = 0; // A later buffer at the same address has another.
  id site            = 0; // Of its allocation.
  bool is_shared     = false; // The host can access it too.

  [[nodiscard]] byte_range requested() const
  {
    return {range.begin, range.begin + size};
  }
};

// A flag for each 2 MiB, modulo its size.
class region_filter
{
public:
  void add(byte_range range)
  {
    any_region(range, shift, flags_.size(), [&](std::size_t at) {
      flags_[at] = true;
      return false;
    });
  }

  [[nodiscard]] bool may_have(byte_range range) const
  {
    return any_region(range, shift, flags_.size(), [&](std::size_t at) { return flags_[at].load(); });
  }

private:
  static constexpr unsigned shift = 21;

  std::array<std::atomic<bool>, 1U << 16U> flags_{};
};

class memory_map
{
public:
  explicit memory_map(session& state)
      : session_(state)
  {}

  // Also tells the model. The stream is the host unless the allocation is ordered by one.
  void add(id stream, live_allocation made, id site);

  // Returns whether there was an allocation at the address.
  bool remove(std::uint64_t address);
  void free_in_order(id stream, std::uint64_t address, id site);

  void set_registered(byte_range range);
  void set_has_blocks(byte_range allocation);

  [[nodiscard]] std::optional<live_allocation> find(std::uint64_t address) const;

  // These are for the program's memory, and not NCCL's. Shared memory is pinned or managed.
  [[nodiscard]] std::optional<live_allocation> pinned_allocation(std::uint64_t address) const;
  [[nodiscard]] std::optional<live_allocation> shared_allocation(std::uint64_t address) const;
  [[nodiscard]] bool overlaps_shared(byte_range range) const;

  // Whether any of it is, or has been, in an allocation.
  [[nodiscard]] bool was_allocated(byte_range range) const;

  // It is false for most numbers that are not addresses, and needs the lock.
  [[nodiscard]] bool may_be_allocated(std::uint64_t address) const
  {
    return address >= bounds_.begin && address < bounds_.end;
  }

  // Nothing if there are more than that.
  [[nodiscard]] std::vector<byte_range> managed_allocations(std::size_t most) const;

  // A copy reads this memory, which the driver has not pinned.
  void add_pageable(byte_range range);

  // These are false for most ranges that never were such. They take no lock, since every read and write of a file asks
  // the first, and every free the second. That is for registered and pageable memory.
  [[nodiscard]] bool may_be_watched(byte_range range) const
  {
    return watched_regions_.may_have(range);
  }

  [[nodiscard]] bool may_be_programs_own(byte_range range) const
  {
    return own_regions_.may_have(range);
  }

  // Calls `visit(part, allocation)` with the session locked.
  template <class Visit>
  void for_each(byte_range range, Visit visit) const
  {
    const auto lock = session_.lock();
    live_.for_each(range, visit);
  }

private:
  session& session_;
  range_map<live_allocation> live_;
  range_map<bool> allocated_;
  byte_range bounds_{everywhere.end, 0};
  std::map<std::uint64_t, byte_range> managed_;
  region_filter watched_regions_;
  region_filter own_regions_;
};

} // namespace races
