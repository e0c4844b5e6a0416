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

bool is_start(const std::vector<byte_range>& variables, std::uint32_t value)
{
  return value != 0
      && std::any_of(variables.begin(), variables.end(), [&](byte_range each) { return each.begin == value; });
}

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
    if (!each.falls_through() && !each.is_branch())
    {
      break;
    }
    if (set == wanted.end())
    {
      continue;
    }
    if (!each.is_predicated())
    {
      wanted.erase(set);
    }
    each.for_each_addend([&](unsigned number) { wanted.insert(number); });

    const std::uint32_t value = each.immediate(literals);
    if (is_start(variables, value))
    {
      bases.insert(value);
      has_choice = has_choice || each.is_selection() || each.is_predicated();
    }
    else if (each.adds_immediate() && value >= variables.front().end && value < variables.back().end)
    {
      inexact.insert(value);
    }
  }
  // The index comes from beyond what we can follow, such as a subroutine's caller.
  for (auto each = code.begin(); bases.empty() && !wanted.empty() && each != code.end(); ++each)
  {
    if (each->adds_immediate() && is_start(variables, each->immediate(literals)))
    {
      inexact.insert(each->immediate(literals));
    }
  }
  if (has_choice)
  {
    bases.insert(0);
  }
  return bases.empty() ? inexact : bases;
}

// A load of `table[i - 48]` has an offset before the table. So one that is not near a variable's start may be the next
// variable's. A variable of up to 8 bytes is taken for a scalar.
std::vector<read_range>
indexed_variables(const std::set<std::int64_t>& bases, std::int64_t offset, std::vector<byte_range> tables)
{
  tables.erase(std::remove_if(tables.begin(), tables.end(), [](byte_range each) { return each.size() <= 8; }),
               tables.end());
  std::map<std::uint64_t, read_range> found;
  for (const std::int64_t base : bases)
  {
    const std::uint64_t first = std::max<std::int64_t>(base + offset, 0);
    const auto next =
      std::partition_point(tables.begin(), tables.end(), [&](byte_range each) { return each.begin <= first; });
    const bool is_inside       = next != tables.begin() && first < std::prev(next)->end;
    const std::uint64_t behind = is_inside ? first - std::prev(next)->begin : 0;
    const std::uint64_t ahead  = next != tables.end() ? next->begin - first : ~std::uint64_t{0};
    if (is_inside)
    {
      found[std::prev(next)->begin] = {*std::prev(next), 8 * behind <= ahead};
    }
    if (next != tables.end() && (!is_inside || 2 * behind > ahead))
    {
      found[next->begin] = {*next, false};
    }
  }
  std::vector<read_range> choices;
  choices.reserve(found.size());
  for (const auto& [begin, each] : found)
  {
    choices.push_back({each.range, each.is_only_choice && found.size() == 1});
  }
  return choices;
}

using bounds = std::pair<std::uint64_t, std::uint64_t>;

// All ranges that may be read, each with the instructions that read it whenever they run. In an unrolled loop, the
// first load tells which variable the others read.
std::map<bounds, std::vector<std::size_t>>
readers_of(const std::vector<instruction>& code, const std::vector<byte_range>& variables, std::string_view literals)
{
  std::map<bounds, std::vector<std::size_t>> readers;
  std::vector<std::vector<read_range>> unclear;
  for (std::size_t at = 0; at < code.size() && !variables.empty(); ++at)
  {
    const std::optional<constant_operand> operand = code[at].constant();
    if (!operand)
    {
      continue;
    }
    const auto begin = static_cast<std::uint64_t>(operand->offset);
    std::vector<read_range> choices =
      operand->index
        ? indexed_variables(bases_of(code, at, *operand->index, variables, literals), operand->offset, variables)
        : std::vector<read_range>{{{begin, begin + operand->size}, true}};
    if (choices.size() != 1)
    {
      unclear.push_back(std::move(choices));
    }
    else if (std::vector<std::size_t>& sure = readers[{choices[0].range.begin, choices[0].range.end}];
             choices[0].is_only_choice && !code[at].is_predicated())
    {
      sure.push_back(at);
    }
  }
  std::set<bounds> others;
  for (const std::vector<read_range>& choices : unclear)
  {
    const auto is_known = [&](const read_range& each) {
      return readers.count({each.range.begin, each.range.end}) != 0;
    };
    for (auto each = choices.begin(); each != choices.end() && std::none_of(choices.begin(), choices.end(), is_known);
         ++each)
    {
      others.emplace(each->range.begin, each->range.end);
    }
  }
  for (const bounds& each : others)
  {
    readers.try_emplace(each);
  }
  return readers;
}

} // namespace

footprint constant_reads(const std::vector<instruction>& code,
                         const std::vector<byte_range>& variables,
                         std::string_view literals)
{
  const std::map<bounds, std::vector<std::size_t>> sure_readers = readers_of(code, variables, literals);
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
