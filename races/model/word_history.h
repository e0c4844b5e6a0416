// The writes to the words that streams wait on, from which a wait's reason to end is worked out.

#pragma once

#include "dependency_graph.h"
#include "range_map.h"

namespace races
{

struct word_write
{
  node_ptr writer;
  std::optional<std::uint64_t> value; // Unknown for a kernel, a copy and most memsets.
};

struct value_wait
{
  std::uint64_t address;
  gate_condition condition;
  std::uint64_t value;

  [[nodiscard]] bool is_satisfied_by(const word_write& write) const
  {
    return write.value && satisfies(*write.value, condition, value);
  }
};

class word_history
{
public:
  explicit word_history(const dependency_graph& graph)
      : graph_(graph)
  {}

  // Starts to follow the word, unless that is done already.
  void track(std::uint64_t address);
  void add(std::uint64_t address, word_write write);

  // For each kernel, copy and memset, as it is checked.
  void add_work(const node_ptr& checked);

  // The write that has left the word satisfying the wait, if the waiter follows that write anyway.
  [[nodiscard]] const word_write* satisfied_before(const value_wait& wait, const node& waiter) const;

  // The earliest write that satisfies the wait, and that comes neither before nor after the waiter.
  [[nodiscard]] const word_write* earliest_opener(const value_wait& wait, const node& waiter) const;

private:
  using writes_by_chain = std::map<std::size_t, std::deque<word_write>>;

  const dependency_graph& graph_;
  std::map<std::uint64_t, writes_by_chain> words_;
  range_map<node_ptr> zeroed_; // Memory whose latest write is a memset of zeros.
};

} // namespace races
