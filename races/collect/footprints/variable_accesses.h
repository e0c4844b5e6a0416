// Accesses to memory that is in no allocation.
//
// The driver announces none for a module's variables, which kernels can reach through pointers. Kernels also read the
// math library's tables, and the driver's copy of their arguments. Those look the same, but nothing writes them.

#pragma once

#include "../session/memory_map.h"

namespace races
{

// Its functions need the session's lock.
class variable_accesses
{
public:
  explicit variable_accesses(const memory_map& memory)
      : memory_(memory)
  {}

  // Adds the range to a kernel's few, or widens a near one. Returns false if there is no room.
  bool add_read(std::vector<byte_range>& reads, byte_range range) const;

  void add_writes(const footprint& accesses);
  [[nodiscard]] bool is_any_written(const std::vector<byte_range>& reads) const;

private:
  const memory_map& memory_;
  range_map<bool> written_;
};

} // namespace races
