// Shadow memory for one chain and one kind of access: the latest operation to touch each byte.

#pragma once

#include "finding.h"
#include "max_tree.h"

#include <bitset>
#include <deque>
#include <functional>

namespace races
{

class shadow
{
public:
  using visitor = std::function<void(const work_ptr& by, const access& common)>;

  // With `keep_displaced`, the accesses from other call sites that this one replaces are set aside.
  void insert(const access& touched, const work_ptr& by, bool keep_displaced);

  // These visit the bytes that operations later than the tick `after` have in common with `touched`.
  void for_each_overlap(const access& touched, std::uint64_t after, const visitor& visit);
  void for_each_displaced(const access& touched, std::uint64_t after, const visitor& visit) const;

  // Forgets what some operations did to a range.
  void erase(byte_range range, const std::function<bool(const work&)>& matches);

  // Forgets operations up to this tick, once that is worth the time.
  void retire(std::uint64_t tick);

  [[nodiscard]] std::uint64_t latest() const
  {
    return latest_;
  }

  // An estimate of the memory in use.
  [[nodiscard]] std::size_t bytes() const;

private:
  struct stored
  {
    access touched;
    work_ptr by;
  };

  struct recent_access
  {
    stored entry;
    std::uint64_t tick;
  };

  using tree = max_tree<interval_key, stored>;

  void add(tree& entries, stored fresh);
  void index_all();
  void index_for(byte_range range, std::uint64_t after);
  [[nodiscard]] bool may_have(byte_range range) const;

  template <class Visit>
  void for_each_in(const tree& entries, byte_range range, std::uint64_t after, Visit visit) const;

  template <class Predicate>
  void cut(tree& entries, const access& touched, Predicate matches);

  void set_aside(const stored& older, const access& newer);

  // The latest accesses, in order. Most are retired before any other chain asks for their bytes, and so never enter the
  // trees.
  std::deque<recent_access> unindexed_;
  std::size_t scanned_  = 0; // How many of those were looked at in vain.
  bool keeps_displaced_ = false;

  // The weights of these two are ticks. A mask does not displace the range beneath it. That leaves older accesses,
  // which are real all the same.
  tree ranges_;
  tree masks_;
  tree displaced_; // An interval tree.

  // A bit for each MiB that may have entries, modulo its size. Most lookups in another chain's shadow end here.
  std::bitset<4096> regions_;
  std::uint64_t latest_          = 0;
  std::uint64_t last_number_     = 0;
  std::size_t bytes_after_sweep_ = 0;
};

} // namespace races
