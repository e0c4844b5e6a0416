// Streams that wait for a value in memory or for the host. What they follow is known only when the gate opens.
//
// A kernel may reset the word that a stream waits on, and its footprint comes late. So a wait for a value is decided
// only when its stream arrives at it, with all earlier work checked.

#pragma once

#include "allocations.h"
#include "word_history.h"

#include <set>

namespace races
{

class gates
{
public:
  gates(dependency_graph& graph, const allocations& memory, totals& counts)
      : graph_(graph)
      , memory_(memory)
      , counts_(counts)
  {}

  // `gate` is held, and is released when it opens.
  void wait(const operation& op, const node_ptr& gate);
  void arrive(id gate);

  void write(const operation& op, const node_ptr& writer);

  void add_work(const node_ptr& checked)
  {
    words_.add_work(checked);
  }

  void open_by_host(id gate);

  // The host has seen `completed` end, so the gates before it are open, though perhaps no writer was seen.
  void open_before(const node& completed);

  // Whether it may still be waiting for the host.
  [[nodiscard]] bool is_closed(id gate) const;
  [[nodiscard]] bool any_closed_before(const node& later) const;

  [[nodiscard]] bool any_closed() const
  {
    return !waiting_for_host_.empty();
  }

private:
  struct closed_gate
  {
    node_ptr place;
    value_wait wait;
    bool has_arrived  = false;
    bool has_opener   = false; // A stream's write satisfies it.
    bool is_explained = false; // It needs no unseen writer.
    node_ptr passed_with{}; // What the host knew when it saw that the gate had opened.
    std::uint64_t passed_at = 0;
  };

  using iterator = std::map<id, closed_gate>::iterator;

  [[nodiscard]] bool sees_every_write(const closed_gate& gate) const;
  void decide(iterator at);
  void open_after_host(iterator at);
  void open(iterator at);

  dependency_graph& graph_;
  const allocations& memory_;
  totals& counts_;
  word_history words_{graph_};
  std::map<id, closed_gate> closed_;
  std::set<id> waiting_for_host_; // Those without an opener that the host has not seen open.
  std::set<id> arrived_;
};

} // namespace races
