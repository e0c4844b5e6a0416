#include "control_flow.h"

namespace races
{
namespace
{

instruction_set
reach(const std::vector<std::vector<std::size_t>>& edges, instruction_set reached, const instruction_set& stops)
{
  std::vector<std::size_t> todo;
  for (std::size_t index = 0; index < reached.size(); ++index)
  {
    if (reached[index])
    {
      todo.push_back(index);
    }
  }
  while (!todo.empty())
  {
    const std::size_t from = todo.back();
    todo.pop_back();
    for (const std::size_t to : edges[from])
    {
      if (!reached[to] && (stops.empty() || !stops[from]))
      {
        reached[to] = true;
        todo.push_back(to);
      }
    }
  }
  return reached;
}

} // namespace

control_flow::control_flow(const std::vector<instruction>& code)
    : code_(code)
    , successors_(code.size())
    , predecessors_(code.size())
{
  const auto link = [&](std::size_t from, std::size_t to) {
    if (to < code.size())
    {
      successors_[from].push_back(to);
      predecessors_[to].push_back(from);
    }
  };
  std::optional<std::size_t> indirect; // Each leads to the next, and so to that one's targets.
  for (std::size_t index = 0; index < code.size(); ++index)
  {
    const instruction& each = code[index];
    if (indirect && (each.is_indirect_branch() || !code[index - 1].falls_through()))
    {
      successors_[*indirect].push_back(index);
    }
    indirect = each.is_indirect_branch() ? index : indirect;
    if (each.falls_through())
    {
      link(index, index + 1);
    }
    if (each.is_branch() || each.is_local_call())
    {
      link(index, index + 1 + each.distance());
    }
  }
}

instruction_set control_flow::after(instruction_set starts, const instruction_set& stops) const
{
  return reach(successors_, std::move(starts), stops);
}

instruction_set control_flow::from_entry(const instruction_set& stops) const
{
  return after(where([&](const instruction& each) { return &each == code_.data(); }), stops);
}

instruction_set control_flow::before(instruction_set ends) const
{
  return reach(predecessors_, std::move(ends), {});
}

bool control_flow::is_unavoidable(const instruction_set& some) const
{
  const instruction_set reached = from_entry(some);
  const instruction_set after_store =
    after(where([&](const instruction& each) { return each.stores() && reached[&each - code_.data()]; }), some);
  bool is_reached = false;
  for (std::size_t index = 0; index < code_.size(); ++index)
  {
    if (reached[index] && code_[index].is_exit() && (after_store[index] || !code_[index].falls_through()))
    {
      return false;
    }
    is_reached = is_reached || (reached[index] && some[index]);
  }
  return is_reached;
}

instruction_set control_flow::where(const std::function<bool(const instruction&)>& matches) const
{
  instruction_set found(code_.size());
  std::transform(code_.begin(), code_.end(), found.begin(), matches);
  return found;
}

} // namespace races
