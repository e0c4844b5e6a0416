// Streams that wait for a value in memory or for the host. What they follow is known only when the gate opens.

#pragma once

#include "dependency_graph.h"

#include <deque>
#include <unordered_map>

namespace races
{

class gates
{
public:
  gates(dependency_graph& graph, totals& counts)
      : graph_(graph)
      , counts_(counts)
  {}

  // `gate` is held, and is released when it opens.
  void wait(const operation& op, const node_ptr& gate);
  void write(const operation& op, const node_ptr& writer);
  void open_by_host(id gate);

  // Opens the gates that `completed` has passed, whose writers were not seen.
  void open_before(const node& completed);

  [[nodiscard]] bool is_closed(id gate) const
  {
    return closed_.count(gate) != 0;
  }

  [[nodiscard]] bool any_closed_before(const node& later) const;

private:
  struct closed_gate
  {
    node_ptr place;
    gate_condition condition;
    std::uint64_t address;
    std::uint64_t value;
    bool explained; // It needs no unseen writer.
  };

  struct past_write
  {
    node_ptr writer;
    std::uint64_t value;
  };

  [[nodiscard]] node_ptr satisfying_write(const operation& op) const;

  dependency_graph& graph_;
  totals& counts_;
  std::map<id, closed_gate> closed_;
  std::unordered_map<std::uint64_t, std::deque<past_write>> writes_;
};

} // namespace races
