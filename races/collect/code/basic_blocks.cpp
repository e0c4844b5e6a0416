#include "basic_blocks.h"

#include <set>
#include <string>

namespace races
{
namespace
{

constexpr std::size_t end_block = 0;
constexpr std::size_t none      = ~std::size_t{0};

// By the index of each jump through a table.
std::map<std::size_t, std::vector<std::size_t>> jump_tables(const cubin& image, std::string_view kernel)
{
  constexpr unsigned indirect_branch_targets = 0x34;
  const std::vector<std::uint32_t> words     = image.attribute(kernel, indirect_branch_targets);
  std::map<std::size_t, std::vector<std::size_t>> tables;
  for (std::size_t at = 0; at + 3 <= words.size(); at += std::size_t{3} + words[at + 2])
  {
    for (std::size_t target = at + 3; target < std::min(at + 3 + words[at + 2], words.size()); ++target)
    {
      tables[words[at] / instruction_bytes].push_back(words[target] / instruction_bytes);
    }
  }
  return tables;
}

class block_builder
{
public:
  block_builder(const cubin& image, std::string_view kernel, const std::vector<instruction>& code)
      : code_(code)
      , jumps_(jump_tables(image, kernel))
  {
    const std::string section = ".text." + std::string{kernel};
    for (const cubin_symbol& each : image.symbols())
    {
      if (each.section == section && each.offset != 0)
      {
        subroutines_.insert(each.offset / instruction_bytes);
      }
    }
    for (std::size_t index = 0; index < code.size(); ++index)
    {
      if (code[index].is_branch() || code[index].is_local_call())
      {
        jumps_[index] = {index + 1 + code[index].distance()};
      }
    }
    for (const auto& [index, targets] : jumps_)
    {
      starts_.insert(targets.begin(), targets.end());
    }
  }

  std::optional<std::vector<basic_block>> build()
  {
    constexpr std::size_t most_blocks = 1U << 15U;
    block_at({0, none});
    for (std::size_t number = 1; number < blocks_.size(); ++number)
    {
      if (blocks_.size() > most_blocks || !link(number))
      {
        return std::nullopt;
      }
    }
    return std::move(blocks_);
  }

private:
  // An instruction, and the block whose call has led to it.
  using place = std::pair<std::size_t, std::size_t>;

  std::size_t block_at(place start)
  {
    const auto [at, is_new] = numbers_.try_emplace(start, blocks_.size());
    if (is_new)
    {
      blocks_.push_back({start.first, start.first});
      callers_.push_back(start.second);
    }
    return at->second;
  }

  // The compiler also makes far jumps with the instruction for a call.
  bool link(std::size_t number)
  {
    std::size_t last = blocks_[number].begin;
    while (last < code_.size() && jumps_.count(last) == 0 && starts_.count(last + 1) == 0 && !ends_block(code_[last]))
    {
      ++last;
    }
    const std::size_t caller = callers_[number];
    if (last >= code_.size() || (code_[last].is_indirect_branch() && jumps_.count(last) == 0)
        || (code_[last].is_return() && caller == none))
    {
      return false;
    }
    const instruction& jump = code_[last];
    std::vector<std::size_t> targets;
    for (const std::size_t target : jumps_.count(last) != 0 ? jumps_[last] : std::vector<std::size_t>{})
    {
      targets.push_back(block_at({target, jump.is_local_call() && subroutines_.count(target) != 0 ? number : caller}));
    }
    if (jump.is_exit() || jump.is_return())
    {
      targets.push_back(jump.is_exit() ? end_block : block_at({blocks_[caller].end, callers_[caller]}));
    }
    if (jump.is_local_call() || jump.is_trap() ? jump.is_conditional() : jump.falls_through())
    {
      const std::size_t next = block_at({last + 1, caller});
      blocks_[number].next   = next;
    }
    blocks_[number].jumps_if_guard_holds = !jump.has_second_condition();
    blocks_[number].end                  = last + 1;
    blocks_[number].targets              = std::move(targets);
    return true;
  }

  static bool ends_block(const instruction& each)
  {
    return each.is_exit() || each.is_return() || each.is_trap() || each.is_indirect_branch();
  }

  const std::vector<instruction>& code_;
  std::map<std::size_t, std::vector<std::size_t>> jumps_;
  std::set<std::size_t> subroutines_;
  std::set<std::size_t> starts_;
  std::map<place, std::size_t> numbers_;
  std::vector<basic_block> blocks_{{0, 0}};
  std::vector<std::size_t> callers_{none};
};

std::vector<std::size_t> successors_of(const basic_block& block)
{
  std::vector<std::size_t> all = block.targets;
  if (block.next)
  {
    all.push_back(*block.next);
  }
  return all;
}

// The blocks that can reach the end, each before one of its successors.
std::vector<std::size_t> postorder_from_end(const std::vector<basic_block>& blocks)
{
  std::vector<std::vector<std::size_t>> unvisited(blocks.size()); // Each one's predecessors.
  for (std::size_t number = 0; number < blocks.size(); ++number)
  {
    for (const std::size_t successor : successors_of(blocks[number]))
    {
      unvisited[successor].push_back(number);
    }
  }
  std::vector<std::size_t> order;
  std::vector<bool> is_seen(blocks.size());
  for (std::vector<std::size_t> path{end_block}; !path.empty();)
  {
    if (std::vector<std::size_t>& left = unvisited[path.back()]; left.empty())
    {
      order.push_back(path.back());
      path.pop_back();
    }
    else
    {
      if (!is_seen[left.back()])
      {
        is_seen[left.back()] = true;
        path.push_back(left.back());
      }
      left.pop_back();
    }
  }
  return order;
}

// For each block, the nearest one that every path from it to the end passes. A path to a trap does not count.
std::vector<std::size_t> post_dominators(const std::vector<basic_block>& blocks)
{
  const std::vector<std::size_t> order = postorder_from_end(blocks);
  std::vector<std::size_t> rank(blocks.size());
  for (std::size_t index = 0; index < order.size(); ++index)
  {
    rank[order[index]] = index;
  }
  std::vector<std::size_t> nearest(blocks.size(), none);
  nearest[end_block] = end_block;
  const auto common  = [&](std::size_t left, std::size_t right) {
    while (left != none && left != right)
    {
      std::size_t& farther = rank[left] < rank[right] ? left : right;
      farther              = nearest[farther];
    }
    return right;
  };
  for (bool has_changed = true; has_changed;)
  {
    has_changed = false;
    for (auto block = order.rbegin() + 1; block != order.rend(); ++block)
    {
      std::size_t found = none;
      for (const std::size_t successor : successors_of(blocks[*block]))
      {
        found = nearest[successor] != none ? common(found, successor) : found;
      }
      has_changed     = has_changed || nearest[*block] != found;
      nearest[*block] = found;
    }
  }
  return nearest;
}

void find_controlled(std::vector<basic_block>& blocks)
{
  const std::vector<std::size_t> nearest = post_dominators(blocks);
  for (std::size_t number = 0; number < blocks.size(); ++number)
  {
    blocks[number].can_end = nearest[number] != none;
    for (std::size_t at : successors_of(blocks[number]))
    {
      for (; at != nearest[number] && nearest[at] != none; at = nearest[at])
      {
        blocks[number].controlled.push_back(at);
      }
    }
  }
}

} // namespace

std::optional<std::vector<basic_block>>
blocks_of(const cubin& image, std::string_view kernel, const std::vector<instruction>& code)
{
  std::optional<std::vector<basic_block>> blocks = block_builder{image, kernel, code}.build();
  if (blocks)
  {
    find_controlled(*blocks);
  }
  return blocks;
}

} // namespace races
