#include "gates.h"

#include <stdexcept>

namespace races
{

// The host, or another process, can reset a word without our knowledge.
bool gates::sees_every_write(const closed_gate& gate) const
{
  const allocations::pointer memory = memory_.at(gate.wait.address, gate.place->place.tick);
  return memory && (memory->memory == memory_kind::device || memory->memory == memory_kind::stream_ordered)
      && counts_.unchecked.count(key_of(reason::ipc)) == 0;
}

void gates::wait(const operation& op, const node_ptr& gate)
{
  const auto [at, is_new] = closed_.try_emplace(op.object, closed_gate{gate, {op.address, op.condition, op.value}});
  if (!is_new)
  {
    throw std::invalid_argument{"two gates have the same number"};
  }
  closed_gate& fresh = at->second;
  if (op.condition == gate_condition::released)
  {
    fresh.has_arrived = fresh.is_explained = true;
  }
  else
  {
    words_.track(op.address);
    fresh.has_opener = words_.earliest_opener(fresh.wait, *gate) != nullptr
                    || (sees_every_write(fresh) && words_.satisfied_before(fresh.wait, *gate) != nullptr);
  }
  if (!fresh.has_opener)
  {
    waiting_for_host_.insert(op.object);
  }
}

void gates::arrive(id gate)
{
  if (const auto at = closed_.find(gate); at != closed_.end())
  {
    at->second.has_arrived = true;
    arrived_.insert(gate);
    decide(at);
  }
}

void gates::decide(iterator at)
{
  closed_gate& gate              = at->second;
  const word_write* const before = words_.satisfied_before(gate.wait, *gate.place);
  const word_write* const opener = words_.earliest_opener(gate.wait, *gate.place);
  // A word whose value is written again may have been reset in between, but a counter that goes on has not.
  const bool counts_up =
    (gate.wait.condition == gate_condition::at_least_32 || gate.wait.condition == gate_condition::at_least_64)
    && before != nullptr && opener != nullptr && opener->value > before->value;
  if (before != nullptr && (counts_up || before->writer->serial > gate.place->serial || sees_every_write(gate)))
  {
    return open(at);
  }
  if (opener != nullptr)
  {
    graph_.add_edge(*opener->writer, *gate.place);
    return open(at);
  }
  gate.is_explained = before != nullptr;
  gate.has_opener   = false;
  if (gate.passed_with)
  {
    return open_after_host(at);
  }
  waiting_for_host_.insert(at->first);
}

void gates::open(iterator at)
{
  graph_.release(*at->second.place);
  waiting_for_host_.erase(at->first);
  arrived_.erase(at->first);
  closed_.erase(at);
}

void gates::open_after_host(iterator at)
{
  const closed_gate& gate = at->second;
  if (!gate.is_explained)
  {
    graph_.add_unseen_edges(*gate.place);
    ++counts_.unchecked[key_of(reason::unseen_order)];
  }
  graph_.add_edge(*gate.passed_with, *gate.place);
  dependency_graph::delay(*gate.place, gate.passed_at);
  open(at);
}

void gates::write(const operation& op, const node_ptr& writer)
{
  const word_write fresh{writer, op.value};
  words_.add(op.address, fresh);
  const auto opens = [&](const closed_gate& gate) {
    return gate.wait.address == op.address && gate.wait.is_satisfied_by(fresh)
        && !writer->clock.covers(gate.place->place);
  };
  for (auto number = waiting_for_host_.begin(); number != waiting_for_host_.end();)
  {
    closed_gate& gate = closed_.at(*number);
    gate.has_opener   = opens(gate);
    number            = gate.has_opener ? waiting_for_host_.erase(number) : std::next(number);
  }
  for (auto number = arrived_.begin(); number != arrived_.end();)
  {
    if (const auto at = closed_.find(*number++); opens(at->second))
    {
      decide(at);
    }
  }
}

void gates::open_by_host(id gate)
{
  if (const auto at = closed_.find(gate); at != closed_.end() && !at->second.has_opener)
  {
    at->second.is_explained = true;
    if (!at->second.passed_with)
    {
      at->second.passed_with = graph_.host();
      at->second.passed_at   = graph_.next_tick();
    }
    open_after_host(at);
  }
}

void gates::open_before(const node& completed)
{
  for (auto next = closed_.begin(); next != closed_.end();)
  {
    const auto at     = next++;
    closed_gate& gate = at->second;
    if (!gate.passed_with && completed.clock.covers(gate.place->place))
    {
      gate.passed_with = graph_.host();
      gate.passed_at   = graph_.next_tick();
      waiting_for_host_.erase(at->first);
      if (gate.has_arrived && gate.wait.condition != gate_condition::released)
      {
        decide(at);
      }
      else if (gate.has_arrived)
      {
        open_after_host(at);
      }
    }
  }
}

bool gates::is_closed(id gate) const
{
  return waiting_for_host_.count(gate) != 0;
}

bool gates::any_closed_before(const node& later) const
{
  return std::any_of(waiting_for_host_.begin(), waiting_for_host_.end(), [&](id gate) {
    return later.clock.covers(closed_.at(gate).place->place);
  });
}

} // namespace races
