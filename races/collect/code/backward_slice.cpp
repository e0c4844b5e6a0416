#include "backward_slice.h"

#include <array>
#include <numeric>
#include <utility>

namespace races
{
namespace
{

// When a location's value is needed: never, always, or if a condition holds. Predicated code often has a register hold
// an address under one predicate, and data before that.
using need = std::uint8_t;

constexpr need never  = 0;
constexpr need always = 1;

constexpr need only_if(condition holds)
{
  return 2 + holds;
}

constexpr need opposite(need conditional)
{
  return conditional ^ 1U;
}

constexpr need either(need left, need right)
{
  const bool is_one = left == never || right == never || left == right;
  return is_one ? left | right : always;
}

using needs = std::array<need, location_count>;

enum class shared_need
{
  none,
  bytes,
  all
};

// A reduction tells its threads through one byte of shared memory whether their block is the last to finish.
bool has_last_block_flag(const std::vector<operands>& code)
{
  const auto count_bytes = [&](bool operands::* way) {
    return std::count_if(code.begin(), code.end(), [&](const operands& each) { return each.is_byte && each.*way; });
  };
  return std::any_of(code.begin(), code.end(), [](const operands& each) { return each.counts; })
      && count_bytes(&operands::stores_shared) == 1 && count_bytes(&operands::loads_shared) == 1;
}

class slicer
{
public:
  slicer(const std::vector<operands>& code,
         const std::vector<basic_block>& blocks,
         const std::vector<bool>& starts,
         slice_kind kind)
      : code_(code)
      , blocks_(blocks)
      , starts_(starts)
      , follows_arithmetic_(kind != slice_kind::copies)
      , follows_control_(kind == slice_kind::with_control)
      , has_flag_(has_last_block_flag(code))
  {}

  // Later code comes first, so that most blocks are visited once or twice.
  slice run()
  {
    std::vector<std::size_t> order(blocks_.size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::stable_sort(
      order.begin(), order.end(), [&](auto left, auto right) { return blocks_[left].begin > blocks_[right].begin; });
    for (std::size_t before = 0; std::exchange(before, now_) != now_;)
    {
      for (const std::size_t number : order)
      {
        if (is_stale(number))
        {
          visit(number);
        }
      }
    }
    return std::move(slice_);
  }

private:
  struct block_state
  {
    needs at_start{};
    bool matters        = false; // Whether it runs.
    std::size_t visited = 0; // These are times.
    std::size_t changed = 0;
  };

  [[nodiscard]] bool is_stale(std::size_t number) const
  {
    const basic_block& block = blocks_[number];
    const std::size_t since  = states_[number].visited;
    const auto has_changed   = [&](std::size_t other) { return states_[other].changed >= since; };
    return shared_changed_ >= since || (block.next && has_changed(*block.next))
        || std::any_of(block.targets.begin(), block.targets.end(), has_changed)
        || (follows_control_ && std::any_of(block.controlled.begin(), block.controlled.end(), has_changed));
  }

  // `path` is when the block is the one that follows.
  void add_successor(needs& now, std::size_t block, need path) const
  {
    const need impossible = path == always ? never : opposite(path);
    const needs& later    = states_[block].at_start;
    std::transform(now.begin(), now.end(), later.begin(), now.begin(), [=](need own, need other) {
      return either(own, other == always ? path : (other == impossible ? never : other));
    });
  }

  void visit(std::size_t number)
  {
    const basic_block& block = blocks_[number];
    block_state& state       = states_[number];
    state.visited            = ++now_;
    const operands& last     = code_[block.end - 1];
    const need jumps         = last.guard && !block.targets.empty() ? only_if(*last.guard) : always;
    needs now{};
    for (const std::size_t target : block.targets)
    {
      add_successor(now, target, jumps);
    }
    if (block.next)
    {
      add_successor(now, *block.next, jumps != always && block.jumps_if_guard_holds ? opposite(jumps) : always);
    }
    const bool decides =
      follows_control_ && std::any_of(block.controlled.begin(), block.controlled.end(), [&](auto each) {
        return states_[each].matters;
      });
    bool matters = state.matters;
    for (std::size_t index = block.end; index-- != block.begin;)
    {
      matters = step_back(now, index, decides && index == block.end - 1) || matters;
    }
    std::transform(
      now.begin(), now.end(), state.at_start.begin(), now.begin(), [](need own, need old) { return either(own, old); });
    if (matters != state.matters || now != state.at_start)
    {
      state = {now, matters, now_, now_};
    }
  }

  // Returns a bit for each that was needed.
  static unsigned remove_results(needs& now, const operands& each, need runs)
  {
    for (const location result : each.results)
    {
      if (result >= first_predicate && result < first_slot)
      {
        const need changed = only_if(2 * (result - first_predicate));
        std::transform(now.begin(), now.end(), now.begin(), [=](need one) {
          return one == changed || one == opposite(changed) ? always : one;
        });
      }
    }
    unsigned needed = 0;
    for (std::size_t number = 0; number < each.results.size(); ++number)
    {
      need& later = now[each.results[number]];
      if (later != never && (runs == always || later != opposite(runs)))
      {
        needed |= 1U << (number % 8);
        if (!each.is_partial)
        {
          later =
            runs == always || later == runs || each.ignores_guard ? never : (later == always ? opposite(runs) : later);
        }
      }
    }
    return needed;
  }

  // Apart from that flag, shared memory is taken as one place.
  void add_shared_load(const operands& each)
  {
    const shared_need wanted = has_flag_ && each.is_byte ? shared_need::bytes : shared_need::all;
    if (needs_shared_ < wanted)
    {
      needs_shared_   = wanted;
      shared_changed_ = now_;
    }
  }

  // Returns whether it matters that the instruction runs.
  bool step_back(needs& now, std::size_t index, bool decides)
  {
    const operands& each = code_[index];
    const need runs      = each.guard ? only_if(*each.guard) : always;
    const bool has_effect =
      decides || (each.stores_shared && needs_shared_ >= (each.is_byte ? shared_need::bytes : shared_need::all));
    const unsigned needed = remove_results(now, each, runs) | (has_effect ? 0xFFU : 0);
    const bool is_needed  = needed != 0 && (follows_arithmetic_ || each.is_copy);
    const auto add        = [&](const std::vector<location>& inputs) {
      for (const location input : inputs)
      {
        now[input] = either(now[input], runs);
      }
    };
    if (starts_[index])
    {
      add(each.address);
    }
    if (is_needed)
    {
      slice_[index] |= needed;
      add(each.inputs);
    }
    if (is_needed && each.loads_shared)
    {
      add_shared_load(each);
    }
    if (follows_control_ && each.guard && (is_needed || starts_[index]))
    {
      now[first_predicate + (*each.guard / 2)] = always;
    }
    return is_needed || starts_[index];
  }

  const std::vector<operands>& code_;
  const std::vector<basic_block>& blocks_;
  const std::vector<bool>& starts_;
  bool follows_arithmetic_;
  bool follows_control_;
  bool has_flag_;
  slice slice_                     = slice(code_.size());
  std::vector<block_state> states_ = std::vector<block_state>(blocks_.size());
  shared_need needs_shared_        = shared_need::none;
  std::size_t shared_changed_      = 0;
  std::size_t now_                 = 1; // It counts the visits.
};

} // namespace

slice backward_slice(const std::vector<operands>& code,
                     const std::vector<basic_block>& blocks,
                     const std::vector<bool>& starts,
                     slice_kind kind)
{
  return slicer{code, blocks, starts, kind}.run();
}

} // namespace races
