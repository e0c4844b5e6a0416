// Compares each operation's bytes with those of the operations that it does not follow.

#pragma once

#include "blind_spots.h"
#include "guesses.h"
#include "host_signals.h"
#include "shadow.h"

namespace races
{

class detector
{
public:
  detector(const allocations& memory, const host_signals& signals, blind_spots& unchecked)
      : memory_(memory)
      , signals_(signals)
      , unchecked_(unchecked)
  {}

  // Returns one conflict for each operation that races with this one, and remembers it. Whatever it follows must have
  // been checked before.
  std::vector<conflict> check(const work_ptr& task, const vector_clock& clock, const footprint& accesses);

  // The accesses within the range by checked operations that the clock does not cover.
  void for_each_unordered(byte_range range, const vector_clock& clock, const shadow::visitor& visit) const;

  void keep_displaced_accesses()
  {
    keeps_displaced_ = true;
  }

  // Accesses to the range that are issued after the tick follow `completed`, or only its work in one stream.
  struct reuse
  {
    byte_range range;
    node_ptr completed;
    id stream;
    std::uint64_t tick;
  };

  void add_reuse(reuse handed_out)
  {
    reuses_.push_back(std::move(handed_out));
  }

  // Everything that was issued before the tick has been checked, so the reuses before it can simply erase accesses.
  void settle_reuses(std::uint64_t oldest_unchecked);

  // Forgets the operations that everything still to be checked follows.
  void retire(const vector_clock& horizon);

  [[nodiscard]] std::size_t bytes() const;

private:
  // What has been found so far, by the other operation's tick, the two kinds of access, and a guess's buffer.
  using overlaps = std::map<std::tuple<std::uint64_t, access_kind, access_kind, std::uint64_t>, conflict>;

  [[nodiscard]] common_bytes not_reused(const work& first, const work& second, const access& common) const;
  void add_overlap(overlaps& found, conflict part, const access& common);
  [[nodiscard]] std::vector<conflict> worst_of_each(overlaps& found) const;
  void find_unordered(overlaps& found,
                      std::map<std::uint64_t, overlaps>& hidden,
                      const work_ptr& task,
                      const vector_clock& clock,
                      const footprint& accesses);
  void find_use_after_free(overlaps& found, const work_ptr& task, const vector_clock& clock, const access& touched);
  [[nodiscard]] bool is_harmless(const conflict& pair) const;
  [[nodiscard]] doubt reservation_about(const conflict& pair, bool share_flags) const;

  const allocations& memory_;
  const host_signals& signals_;
  blind_spots& unchecked_;
  mutable std::vector<std::array<shadow, static_cast<std::size_t>(access_kind::count)>>
    chains_; // A lookup may index them.
  std::deque<reuse> reuses_;
  bool keeps_displaced_ = false;
  vector_clock checked_frees_;
};

} // namespace races
