#include "gates.h"

#include <stdexcept>

namespace races
{

// Of the latest writes that all satisfy the wait, the first. If its value is written again, something that we do not
// see has reset the word in between.
node_ptr gates::satisfying_write(const operation& op) const
{
  const auto found = writes_.find(op.address);
  if (found == writes_.end())
  {
    return nullptr;
  }
  const bool counts_up    = op.condition == gate_condition::at_least_32 || op.condition == gate_condition::at_least_64;
  const past_write* first = nullptr;
  for (auto at = found->second.rbegin(); at != found->second.rend() && satisfies(at->value, op.condition, op.value);
       ++at)
  {
    if (first != nullptr && (!counts_up || at->value >= first->value))
    {
      break;
    }
    first = &*at;
  }
  return first != nullptr ? first->writer : nullptr;
}

void gates::wait(const operation& op, const node_ptr& gate)
{
  // A write that the stream follows anyway may have been undone since, so a later one may be the one that counts.
  const node_ptr writer = satisfying_write(op);
  if (writer && !gate->clock.covers(writer->place))
  {
    graph_.add_edge(*writer, *gate);
    graph_.release(*gate);
    return;
  }
  const bool explained = writer || op.condition == gate_condition::released;
  if (!closed_.emplace(op.object, closed_gate{gate, op.condition, op.address, op.value, explained}).second)
  {
    throw std::invalid_argument{"two gates have the same number"};
  }
}

void gates::write(const operation& op, const node_ptr& writer)
{
  constexpr std::size_t longest_history = 1024; // As long as a stream's launch queue.
  std::deque<past_write>& history       = writes_[op.address];
  // Writes that the host has waited for add no order, though the latest still tells the word's value.
  while (!history.empty()
         && (history.size() == longest_history || graph_.host()->clock.covers(history.front().writer->place)))
  {
    history.pop_front();
  }
  history.push_back({writer, op.value});
  for (auto at = closed_.begin(); at != closed_.end();)
  {
    const closed_gate& gate = at->second;
    const bool opens        = gate.address == op.address && satisfies(op.value, gate.condition, gate.value)
                           && graph_.add_edge(*writer, *gate.place);
    if (opens)
    {
      graph_.release(*gate.place);
    }
    at = opens ? closed_.erase(at) : std::next(at);
  }
}

void gates::open_by_host(id gate)
{
  if (const auto entry = closed_.extract(gate))
  {
    graph_.add_edge(*graph_.host(), *entry.mapped().place);
    graph_.release(*entry.mapped().place);
  }
}

void gates::open_before(const node& completed)
{
  for (auto at = closed_.begin(); at != closed_.end();)
  {
    const auto& [number, gate] = *at++;
    if (completed.clock.covers(gate.place->place))
    {
      if (!gate.explained)
      {
        graph_.add_unseen_edges(*gate.place);
        ++counts_.unchecked["unseen_order"];
      }
      open_by_host(number);
    }
  }
}

bool gates::any_closed_before(const node& later) const
{
  return std::any_of(
    closed_.begin(), closed_.end(), [&](const auto& gate) { return later.clock.covers(gate.second.place->place); });
}

} // namespace races
