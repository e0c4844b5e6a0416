// What the collector's device code does: its patches, and its two kernels that read marks back.
//
// The table's header and the exchange are the real ones. The leaves are kept in the context, and not in the table.

#pragma once

#include "objects.h"

namespace scripted
{

// Marks for one run of a patched kernel.
class marker
{
public:
  marker(CUcontext context, const void* callback_data, std::uint64_t grid_id);

  void mark(std::uint32_t layer, std::uint64_t address, std::uint64_t size) const;
  void report_full_table() const;

  // The marker for the instruction at `pc`. With `has_waited` false, it also comes before any lingering kernel's end.
  [[nodiscard]] marker at(std::uint64_t pc, bool has_waited, std::uint64_t address, std::uint64_t size) const;
  void end_lingering() const;

private:
  CUcontext context_;
  races::device::table* table_;
  std::uint32_t slot_;
  bool finds_early_;
};

void begin_round(races::device::table& marks,
                 races::device::exchange& host,
                 std::uint32_t launches,
                 std::uint32_t round);
void read_back(CUcontext context, races::device::table& marks, races::device::exchange& host, std::uint32_t round);

} // namespace scripted
