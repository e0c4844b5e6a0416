// The program's live allocations.

#pragma once

#include "session.h"

#include <optional>

namespace races
{

struct live_allocation
{
  byte_range range;
  memory_kind kind;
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

  void add_registered(byte_range range);

  [[nodiscard]] std::optional<live_allocation> find(std::uint64_t address) const;
  [[nodiscard]] std::optional<byte_range> pinned_allocation(std::uint64_t address) const;
  [[nodiscard]] bool overlaps_pinned(byte_range range) const;

  // The memory around this pinned range that is sure to be pinned too. Beyond a registered buffer may lie a stack.
  [[nodiscard]] byte_range pinned_pages(byte_range range) const;

private:
  session& session_;
  range_map<live_allocation> live_;
  range_map<byte_range> registered_;
};

} // namespace races
