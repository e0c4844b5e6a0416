// The work whose end the host may have learned of without a wait, such as through a flag that a kernel sets in pinned
// or managed memory. A race of that work with what the host issues afterwards is only a possible one. The host can also
// set a flag that a kernel waits for.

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

  // Whether the host may know of the operation's end by now.
  [[nodiscard]] bool may_know(const work& earlier) const;

  // The host's reads of this memory are told. A flag anywhere else counts as read at once.
  void watch(id kernel, const node_ptr& place, footprint memory);
  // `early` is the kernel's part before its grid wait, or null.
  void add_footprint(id kernel, const node_ptr& finished, const node_ptr& early);
  void add_host_read(byte_range range);
  // With `goes_on`, later writes are not told.
  void add_host_write(byte_range range, bool goes_on = false);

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

  struct host_write
  {
    std::uint64_t tick;
    bool goes_on;
  };

  void add_flag(const node_ptr& setter, byte_range flag, const running_kernel& kernel);
  [[nodiscard]] bool is_pinned(std::uint64_t address, std::uint64_t tick) const;
  void add_shared(footprint& shared, const node& part, const running_kernel& observed) const;
  void wait_for_host(node& kernel, byte_range polled, const running_kernel& observed);

  dependency_graph& graph_;
  const allocations& memory_;
  std::unordered_map<id, running_kernel> running_;
  range_map<node_ptr> unread_flags_;
  range_map<host_write> host_writes_;
  std::size_t flags_after_sweep_ = 0;
  // For each chain: up to which of its ticks the host may know, and since when. Both rise together.
  std::vector<std::map<std::uint64_t, std::uint64_t>> known_since_;
};

} // namespace races
