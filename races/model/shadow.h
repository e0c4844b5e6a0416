// Shadow memory for one chain and one kind of access: the latest operation to touch each byte.

#pragma once

#include "finding.h"
#include "range_map.h"

#include <bitset>
#include <functional>

namespace races
{

class shadow
{
public:
  using visitor = std::function<void(const work_ptr& by, common_bytes bytes)>;

  void insert(const access& touched, const work_ptr& by);

  // Visits what operations later than the tick `after` have in common with `touched`, which may be nothing.
  void for_each_overlap(const access& touched, std::uint64_t after, const visitor& visit) const;

  // Forgets operations up to this tick, once that is worth the time.
  void retire(std::uint64_t tick);

  [[nodiscard]] std::uint64_t latest() const
  {
    return latest_;
  }

  // An estimate of the memory in use.
  [[nodiscard]] std::size_t bytes() const;

private:
  struct scattered
  {
    work_ptr by;
    block_mask mask;
  };

  template <class Change>
  void change_blocks(byte_range range, Change keep);

  // A mask does not displace the range beneath it. That leaves older accesses, which are real all the same.
  range_map<work_ptr> ranges_;
  std::multimap<std::uint64_t, scattered> blocks_;
  // A bit for each MiB that may have entries, modulo its size. Most lookups in another chain's shadow end here.
  std::bitset<4096> regions_;
  std::uint64_t latest_          = 0;
  std::size_t bytes_after_sweep_ = 0;
};

} // namespace races
