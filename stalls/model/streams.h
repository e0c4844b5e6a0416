// CUDA's rules for the order of work, as edges between a plan's nodes.

#pragma once

#include "plan.h"

#include <map>
#include <set>

namespace stalls
{

// What outlasts a segment.
struct stream_kinds
{
  std::map<number, number> legacy; // By context.
  std::set<number> non_blocking;

  void declare(const call& made);
};

class stream_order
{
public:
  stream_order(const stream_kinds& kinds, plan& graph)
      : kinds_(kinds)
      , graph_(graph)
  {}

  // The node that the stream's next work must follow.
  position before_next(number context, number stream);
  position context_end(number context);

  void append(number context, number stream, position added);
  void record_event(const call& made);
  void wait_event(const call& made);
  [[nodiscard]] position event(number handle) const;

  // The stream's work that many places before its next, or 0.
  position earlier_work(number stream, std::size_t distance);

private:
  struct stream_state
  {
    position tail = 0;
    std::vector<position> works;
  };

  // The tails of streams, and their join as far as it has been needed.
  struct tails
  {
    std::map<number, position> unjoined;
    position joined = 0;
  };

  struct context_state
  {
    tails all;
    tails blocking;
    position legacy_tail = 0;
  };

  position join(position one, position other);
  position join(tails& streams);
  void set_tail(number context, number stream, position tail);
  [[nodiscard]] bool is_legacy(number context, number stream) const;

  const stream_kinds& kinds_;
  plan& graph_;
  std::unordered_map<number, stream_state> streams_;
  std::unordered_map<number, context_state> contexts_;
  std::unordered_map<number, position> events_;
};

} // namespace stalls
