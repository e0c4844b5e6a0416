// The protection of one allocation's pages, which is relaxed part by part as the host uses them.

#pragma once

#include "page_protection.h"

#include <optional>
#include <set>

namespace races
{

// The driver migrates managed memory in blocks of this size.
constexpr std::uint64_t driver_block = 2U << 20U;

// The driver never joins the parts of managed memory that differed in their protection. Each part costs the process a
// mapping, and each cut through one of the driver's blocks slows its migration.
class managed_cuts
{
public:
  // Returns false, and changes nothing, if the range's ends would be too many.
  bool add(byte_range pages);

  // Its parts may have been unmapped.
  void count_free()
  {
    ++frees_;
  }

private:
  bool try_to_add(byte_range pages);
  void forget_unmapped();

  std::size_t frees_ = 0; // Since the mappings were last read.
  std::set<std::uint64_t> cuts_;
  std::size_t within_blocks_ = 0;
};

// The session is locked for its functions.
class watched_pages
{
public:
  watched_pages(page_protection& protection, byte_range pages)
      : protection_(protection)
      , pages_(pages)
  {}

  [[nodiscard]] byte_range range() const
  {
    return pages_;
  }

  [[nodiscard]] std::uint64_t closed_bytes() const
  {
    return closed_bytes_;
  }

  [[nodiscard]] bool forbids(byte_range range, bool is_write) const;

  // Forbids all access. Returns whether it could.
  bool close();

  // With `allows_writes` false, only reads become allowed.
  void relax(byte_range part, bool allows_writes);

private:
  page_protection& protection_;
  byte_range pages_;
  range_map<page_request> requests_;
  std::uint64_t closed_bytes_ = 0;
};

} // namespace races
