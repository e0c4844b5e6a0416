// Which pages are protected. Several watches may want the same page, and some accesses need it open for a while.

#pragma once

#include "../../model/range_map.h"

#include <atomic>

namespace races
{

std::uint64_t page_size();
byte_range pages_inside(byte_range range);
byte_range pages_around(byte_range range);

// False if the memory cannot be read, or written. These never fault.
bool read_host_memory(byte_range range, void* bytes);
bool is_writable(std::uint64_t page);

enum class page_request
{
  no_access,
  no_writes,
  open // It goes before the others.
};

// The session is locked for its functions.
class page_protection
{
public:
  // Returns false, and changes nothing, if the pages cannot be protected.
  bool add(byte_range pages, page_request request);
  void remove(byte_range pages, page_request request);

  // Whether such an access would fault if no page were open.
  [[nodiscard]] bool forbids(byte_range range, bool is_write) const;

  [[nodiscard]] bool is_open(byte_range range) const;

  // How often a page's protection has changed. It needs no lock.
  [[nodiscard]] std::uint64_t changes() const
  {
    return changes_;
  }

  [[nodiscard]] bool is_in_use() const
  {
    return requests_.size() != 0;
  }

  // Reads memory that may be protected.
  bool read(byte_range range, void* bytes);

  // For the child of a fork, and for the end of checking.
  void remove_all();

private:
  using request_counts = std::array<int, 3>;

  [[nodiscard]] int protection_at(std::uint64_t address) const;
  bool change(byte_range pages, page_request request, int by);

  range_map<request_counts> requests_;
  std::atomic<std::uint64_t> changes_{0};
  std::int64_t boundaries_ = 0; // Between pages that differ in their protection. Each costs the process a mapping.
};

} // namespace races
