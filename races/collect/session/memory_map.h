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
};

class memory_map
{
public:
  explicit memory_map(session& state)
      : session_(state)
  {}

  // Also tells the model. The stream is the host unless the allocation is ordered by one.
  void add(id stream, const live_allocation& made, id site);

  // Returns whether there was an allocation at the address.
  bool remove(std::uint64_t address);
  void free_in_order(id stream, std::uint64_t address, id site);

  void set_registered(byte_range range);

  [[nodiscard]] std::optional<live_allocation> find(std::uint64_t address) const;

  // These are for the program's pinned memory, and not NCCL's.
  [[nodiscard]] std::optional<live_allocation> pinned_allocation(std::uint64_t address) const;
  [[nodiscard]] bool overlaps_pinned(byte_range range) const;

  // False for most ranges that were never pinned. It takes no lock, since every read and write of a file asks.
  [[nodiscard]] bool may_be_pinned(byte_range range) const;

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
  std::array<std::atomic<bool>, 1U << 16U> pinned_regions_{}; // For each 2 MiB, modulo its size.
};

} // namespace races
