// Compares each operation's bytes with those of the operations that it does not follow.

#pragma once

#include "allocations.h"
#include "shadow.h"

namespace races
{

class detector
{
public:
  detector(const allocations& memory, totals& counts)
      : memory_(memory)
      , counts_(counts)
  {}

  // Returns one conflict for each operation that races with this one, and remembers it. Whatever it follows must have
  // been checked before.
  std::vector<conflict> check(const work_ptr& task, const vector_clock& clock, const footprint& accesses);

  // The host may learn of these operations' end without our seeing it.
  void signal(const vector_clock& clock)
  {
    signalled_.join(clock);
  }

  // Forgets the operations that everything still to be checked follows.
  void retire(const vector_clock& horizon);

  [[nodiscard]] std::size_t bytes() const;

private:
  // What has been found so far, by the other operation's tick and the two kinds of access.
  using overlaps = std::map<std::tuple<std::uint64_t, access_kind, access_kind>, conflict>;

  void add_overlap(overlaps& found, conflict part);
  void find_unordered(overlaps& found, const work_ptr& task, const vector_clock& clock, const footprint& accesses);
  void inspect_allocations(overlaps& found, const work_ptr& task, const vector_clock& clock, const access& touched);
  [[nodiscard]] doubt reservation_about(const conflict& pair, bool share_flags) const;

  const allocations& memory_;
  totals& counts_;
  std::vector<std::array<shadow, static_cast<std::size_t>(access_kind::count)>> chains_;
  vector_clock signalled_;
  vector_clock checked_frees_;
};

} // namespace races
