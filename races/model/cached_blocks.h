// The blocks of caching allocators, and those that are freed while another stream may still use them.
//
// Such an allocator can hand a freed block to the next work of the block's own stream. So the use races with that work,
// unless the stream waits first, whether or not the block was handed out in this run.

#pragma once

#include "detector.h"
#include "streams.h"

namespace races
{

class cached_blocks
{
public:
  cached_blocks(dependency_graph& graph, streams& order, detector& accesses, const host_signals& signals)
      : graph_(graph)
      , streams_(order)
      , detector_(accesses)
      , signals_(signals)
  {}

  void allocate(const operation& op);
  void free(const operation& op);

  // `fresh` is the stream's new work, and `last` what it follows apart from the host.
  void add_work(id stream, const node_ptr& last, const node_ptr& fresh);

  // Returns the uses that have turned out to be unordered. It comes before the detector forgets accesses.
  std::vector<conflict> settle();

  // No stream gets more work.
  void finish();

  // Null if the address was in no block at that tick.
  [[nodiscard]] allocations::pointer at(std::uint64_t address, std::uint64_t tick) const;

  // The same, but it may also be a block that has been handed out again since, if it was freed too soon.
  [[nodiscard]] allocations::pointer used_at(std::uint64_t address, std::uint64_t tick) const;

  // An estimate of the memory in use.
  [[nodiscard]] std::size_t bytes() const;

private:
  struct freed_block
  {
    allocation block;
    work_ptr free;
    // A stream that needs no switch to be used must wait by itself. Elsewhere, the host's later wait is enough.
    bool is_at_hand;
    node_ptr host;
    node_ptr ordered; // What the block's next use would follow.
    node_ptr next_work{};
    work_ptr next_use{}; // Its task.
    std::optional<std::vector<conflict>> uses{}; // Known once all earlier work is checked.
  };

  using freed_ptr = std::shared_ptr<freed_block>;

  void find_uses(freed_block& freed);
  [[nodiscard]] static bool is_ordered(const freed_block& freed, const work& use);

  dependency_graph& graph_;
  streams& streams_;
  detector& detector_;
  const host_signals& signals_;
  allocations blocks_;
  std::unordered_map<std::uint64_t, allocations::pointer> live_; // By address.
  std::deque<freed_ptr> without_uses_;
  std::map<id, std::vector<freed_ptr>> without_next_work_; // By stream.
  std::deque<freed_ptr> undecided_;
  std::deque<allocation> freed_in_use_; // The latest first.
};

} // namespace races
