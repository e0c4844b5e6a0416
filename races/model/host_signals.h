// The work whose end the host may have learned of without a wait, such as through a flag that a kernel sets in pinned
// memory. A race of that work with what the host issues afterwards is only a possible one.

#pragma once

#include "allocations.h"
#include "dependency_graph.h"

#include <unordered_map>

namespace races
{

class host_signals
{
public:
  host_signals(dependency_graph& graph, const allocations& memory)
      : graph_(graph)
      , memory_(memory)
  {}

  // From that tick on, the host may know of the clock's operations.
  void signal(const vector_clock& clock, std::uint64_t tick);

  // Whether the host may have known of one operation's end before the other could start.
  [[nodiscard]] bool may_order(const work& earlier, const work& later) const;

  // The host's reads of this memory are told. A flag anywhere else counts as read at once.
  void watch(id kernel, const node_ptr& place, footprint memory);
  void add_footprint(id kernel, const node_ptr& finished);
  void add_host_read(byte_range range);

  // No more footprints will come.
  void finish();

private:
  struct host_read
  {
    byte_range range;
    std::uint64_t tick;
  };

  struct running_kernel
  {
    node_ptr place;
    footprint watched;
    std::vector<host_read> reads{};
    node_ptr reader{}; // The host's later work is not checked until we know whether it has read a flag.
  };

  void add_flag(const node_ptr& setter, byte_range flag, const running_kernel& kernel);

  dependency_graph& graph_;
  const allocations& memory_;
  std::unordered_map<id, running_kernel> running_;
  range_map<node_ptr> unread_flags_;
  std::size_t flags_after_sweep_ = 0;
  // For each chain: up to which of its ticks the host may know, and since when. Both rise together.
  std::vector<std::map<std::uint64_t, std::uint64_t>> known_since_;
};

} // namespace races
