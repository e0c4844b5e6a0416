// The operations that have not been checked yet, and the order between them. One is checked after all that it follows,
// so it can wait here for its footprint, or for the write that opens a gate ahead of it.

#pragma once

#include "finding.h"

#include <deque>
#include <functional>

namespace races
{

struct node
{
  vector_clock clock; // All that is known to come before it, and itself.
  position place; // The tick is 0 if it only joins others.
  std::shared_ptr<work> task;
  footprint accesses;
  id gate = 0; // The one that its stream comes to next.

  std::uint64_t serial = 0;
  std::size_t missing  = 1; // Unfinished predecessors and holds.
  bool is_finished     = false;
  std::vector<node*> successors;
  std::shared_ptr<node> host; // What the host knew when this was issued; null once it is finished.
};

using node_ptr = std::shared_ptr<node>;

class dependency_graph
{
public:
  // `on_ready` is called once for each node that has a task or a gate, after those that it follows.
  explicit dependency_graph(std::function<void(const node_ptr&)> on_ready);

  // A node after both, either of which may be null.
  node_ptr join(const node_ptr& left, const node_ptr& right);

  // A node with a place of its own, after `previous` and the host. It is held until `release`. The nodes of a
  // graph all have the time of its launch as `issued`.
  node_ptr append(const node_ptr& previous, std::uint64_t issued = 0);
  void release(node& held);

  // Finishes one node that waits for nothing. Returns false if there is none.
  bool finish_next();

  // Adds an edge to a node that is held. Refuses one that would close a cycle.
  bool add_edge(node& from, node& held);

  // The held node cannot start before the host has come to that tick.
  static void delay(node& held, std::uint64_t tick);

  // Anything issued so far may come before this held node.
  void add_unseen_edges(node& held);

  // What the host knows to have completed.
  [[nodiscard]] const node_ptr& host() const
  {
    return host_;
  }

  void set_host(node_ptr known)
  {
    host_ = std::move(known);
  }

  // A node after everything.
  node_ptr join_all();

  // Every node that is still to be checked follows these.
  [[nodiscard]] const vector_clock& horizon() const
  {
    return (unfinished_.empty() ? host_ : unfinished_.begin()->second->host)->clock;
  }

  // Its tick, or the latest if all are finished.
  [[nodiscard]] std::uint64_t oldest_unfinished() const
  {
    return unfinished_.empty() ? now_ : unfinished_.begin()->first;
  }

  // Null once the node at that place is finished.
  [[nodiscard]] const node* unfinished_at(position place) const
  {
    const auto found = unfinished_.find(place.tick);
    return found != unfinished_.end() ? found->second.get() : nullptr;
  }

  // Whether all work from that tick on comes before the node, which may be null, or is known to the host.
  [[nodiscard]] bool follows_all(const node_ptr& later, std::uint64_t since) const;

  // For something that has no node, but a time of issue.
  std::uint64_t next_tick()
  {
    return ++now_;
  }

  [[nodiscard]] std::size_t unfinished() const
  {
    return unfinished_.size();
  }

  [[nodiscard]] bool has_ready() const
  {
    return !ready_.empty();
  }

  [[nodiscard]] std::size_t chains() const
  {
    return chain_ends_.size();
  }

private:
  node_ptr make_node(const node_ptr& left, const node_ptr& right);
  [[nodiscard]] std::size_t chain_for(const node& fresh, std::size_t preferred) const;

  std::function<void(const node_ptr&)> on_ready_;
  node_ptr host_;
  std::vector<node_ptr> chain_ends_;
  std::map<std::uint64_t, node_ptr> unfinished_;
  std::deque<node*> ready_;
  std::uint64_t now_ = 0;
};

} // namespace races
