// Conflicts that rest on a guess of which part of a buffer an unmarked launch has touched.
//
// Such a conflict is certain only if the other side covers the whole buffer. Any other is held back as a suspicion, and
// both sides are marked from then on. When they next meet in a buffer, unordered, their real footprints decide.

#pragma once

#include "finding.h"

#include <functional>
#include <set>

namespace races
{

// The guessed buffer of the work that holds the address, or an empty range.
byte_range guessed_buffer(const work& task, std::uint64_t address);

// These two are true for a side whose access is no guess.
bool is_likely(const work& task, access_kind kind, const access& common);
bool is_certain_guess(const work& task, access_kind kind, const conflict& pair);

class suspicions
{
public:
  // `now` counts the checked operations.
  void add(conflict pair, std::uint64_t now);

  // Drops those that the checked operation settles. `buffer_at` gives the start of the buffer that holds an address.
  void add_work(const work& task,
                const vector_clock& clock,
                const footprint& accesses,
                const std::function<std::uint64_t(std::uint64_t)>& buffer_at);

  // Removes and returns those that were raised before that time.
  std::vector<conflict> take_older_than(std::uint64_t time);

  // Whether work of this site and name has ever been a side of one.
  [[nodiscard]] bool has_involved(id site, id name) const
  {
    return partners_.count({site, name}) != 0;
  }

private:
  using origin = std::pair<id, id>;
  using sides  = std::pair<origin, origin>;

  struct real_work
  {
    position place;
    std::map<std::uint64_t, bool> buffers; // Whether it writes each.
  };

  struct suspicion
  {
    conflict pair;
    std::uint64_t raised_at;
    std::map<origin, real_work> latest{}; // Of each side's work with a real footprint since then.
  };

  std::map<sides, suspicion> open_;
  std::map<origin, std::set<origin>> partners_;
  std::uint64_t oldest_ = ~std::uint64_t{0};
};

} // namespace races
