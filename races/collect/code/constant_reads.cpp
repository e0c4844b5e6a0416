#include "constant_reads.h"

#include <map>
#include <set>

namespace races
{
namespace
{

struct read_range
{
  byte_range range;
  bool is_only_choice;
};

// The compiler often adds a variable's offset to the index register. This finds the offsets that may have been added.
std::set<std::int64_t> bases_of(const std::vector<instruction>& code,
                                std::size_t load,
                                unsigned index,
                                const std::vector<byte_range>& variables,
                                std::string_view literals)
{
  constexpr std::size_t farthest = 512;
  std::set<std::int64_t> bases;
  std::set<std::int64_t> inexact{0}; // A constant index may be part of the number.
  std::set<unsigned> wanted{index};
  bool has_choice = false;
  for (std::size_t back = 1; back <= std::min(load, farthest) && !wanted.empty(); ++back)
  {
    const instruction& each = code[load - back];
    const auto set = std::find_if(wanted.begin(), wanted.end(), [&](unsigned number) { return each.sets(number); });
    if (set == wanted.end())
    {
      continue;
    }
    if (!each.is_predicated())
    {
      wanted.erase(set);
    }
    each.for_each_addend([&](unsigned number) { wanted.insert(number); });
    wanted.erase(instruction::zero_register);
    const std::uint32_t value = each.immediate(literals);
    if (value != 0 && std::any_of(variables.begin(), variables.end(), [&](byte_range variable) {
          return variable.begin == value;
        }))
    {
      bases.insert(value);
      has_choice = has_choice || each.is_selection() || each.is_predicated();
    }
    else if (each.adds_immediate() && value >= variables.front().end && value < variables.back().end)
    {
      inexact.insert(value);
    }
  }
  if (has_choice)
  {
    bases.insert(0);
  }
  return bases.empty() ? inexact : bases;
}

// A load of `table[i - 1]` has the offset of the bytes before the table.
std::vector<read_range>
indexed_variables(const std::set<std::int64_t>& bases, std::int64_t offset, const std::vector<byte_range>& variables)
{
  constexpr std::int64_t largest_bias = 16;
  std::vector<read_range> found;
  for (const std::int64_t base : bases)
  {
    const std::int64_t first = std::max<std::int64_t>(base + offset, 0);
    for (const byte_range variable : variables)
    {
      const bool is_named = variable.begin == static_cast<std::uint64_t>(first) && variable.size() > 8;
      if (variable.overlaps({static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(first + largest_bias + 1)}))
      {
        found.push_back({variable, false});
      }
      if (is_named)
      {
        break;
      }
    }
  }
  if (found.size() == 1)
  {
    found.front().is_only_choice = true;
  }
  return found;
}

} // namespace

footprint constant_reads(const std::vector<instruction>& code,
                         const std::vector<byte_range>& variables,
                         std::string_view literals)
{
  using bounds = std::pair<std::uint64_t, std::uint64_t>;
  std::map<bounds, std::vector<std::size_t>> sure_readers;
  for (std::size_t at = 0; at < code.size() && !variables.empty(); ++at)
  {
    const std::optional<constant_operand> operand = code[at].constant();
    if (!operand)
    {
      continue;
    }
    const auto begin = static_cast<std::uint64_t>(operand->offset);
    for (const auto& [range, is_only_choice] :
         operand->index
           ? indexed_variables(bases_of(code, at, *operand->index, variables, literals), operand->offset, variables)
           : std::vector<read_range>{{{begin, begin + operand->size}, true}})
    {
      std::vector<std::size_t>& readers = sure_readers[{range.begin, range.end}];
      if (is_only_choice && !code[at].is_predicated())
      {
        readers.push_back(at);
      }
    }
  }
  footprint reads;
  if (sure_readers.empty())
  {
    return reads;
  }
  for (const auto& [range, readers] : sure_readers)
  {
    add_range(reads, access_kind::possible_read, {range.first, range.second});
  }

  // Each takes a walk through the code. So beyond a few, only whole variables are judged.
  const control_flow flow{code};
  const auto judge = [&](byte_range range) {
    instruction_set readers(code.size());
    bool has_readers = false;
    for (auto at = sure_readers.lower_bound({range.begin, 0}); at != sure_readers.end() && at->first.first < range.end;
         ++at)
    {
      for (std::size_t index = 0; index < at->second.size() && at->first.second <= range.end; ++index)
      {
        readers[at->second[index]] = has_readers = true;
      }
    }
    if (has_readers && flow.is_unavoidable(readers))
    {
      reads.push_back({access_kind::partial_read, range, nullptr});
    }
  };
  std::set<bounds> judged;
  for (const byte_range variable : variables)
  {
    judged.emplace(variable.begin, variable.end);
  }
  constexpr std::size_t most_parts = 64;
  for (auto at = sure_readers.begin(); at != sure_readers.end() && judged.size() < variables.size() + most_parts; ++at)
  {
    judged.insert(at->first);
  }
  for (const auto& [begin, end] : judged)
  {
    judge({begin, end});
  }
  return reads;
}

} // namespace races
