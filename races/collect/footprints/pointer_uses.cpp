#include "pointer_uses.h"

namespace races
{
namespace
{

constexpr std::size_t learned_kinds = static_cast<std::size_t>(access_kind::inferred_write) + 1;

// Beyond `most`, they are replaced by their bounds. Returns whether they are still exact.
bool merge_ranges(std::vector<byte_range>& ranges, std::size_t most)
{
  std::sort(ranges.begin(), ranges.end(), [](byte_range left, byte_range right) { return left.begin < right.begin; });
  std::vector<byte_range> merged;
  for (const byte_range each : ranges)
  {
    if (merged.empty() || merged.back().end < each.begin)
    {
      merged.push_back(each);
    }
    merged.back().end = std::max(merged.back().end, each.end);
  }
  ranges = merged.size() <= most ? merged : std::vector<byte_range>{{merged.front().begin, merged.back().end}};
  return merged.size() <= most;
}

// One kind of access to one buffer.
struct touched_ranges
{
  std::vector<byte_range> ranges;
  bool is_exact = true;

  void add(byte_range range)
  {
    if (!is_exact)
    {
      ranges.front() = {std::min(ranges.front().begin, range.begin), std::max(ranges.front().end, range.end)};
    }
    else if (!ranges.empty() && ranges.back().end == range.begin)
    {
      ranges.back().end = range.end;
    }
    else
    {
      constexpr std::size_t most_ranges = 2048;
      ranges.push_back(range);
      is_exact = ranges.size() < 2 * most_ranges || merge_ranges(ranges, most_ranges);
    }
  }

  void add(const access& touched, byte_range within)
  {
    const byte_range range = touched.range.within(within);
    if (!touched.mask || !is_exact)
    {
      return add(range);
    }
    for_each_run(*touched.mask, [&](std::uint32_t begin, std::uint32_t end) {
      if (const byte_range run = range.within({touched.range.begin + begin, touched.range.begin + end}); !run.empty())
      {
        add(run);
      }
    });
  }
};

struct touched_buffer
{
  const pointer_argument* first;
  std::array<touched_ranges, learned_kinds> kinds{};
  std::optional<pointer_use> summary{};
};

pointer_use summarise(touched_buffer& touched)
{
  constexpr std::size_t most_parts = 32;
  const buffer& memory             = touched.first->memory;
  pointer_use use{0, touched.first->word, 0, memory.size};
  use.is_exact = true;
  for (std::size_t kind = 0; kind < learned_kinds; ++kind)
  {
    touched_ranges& own = touched.kinds[kind];
    if (own.ranges.empty())
    {
      continue;
    }
    use.is_exact = merge_ranges(own.ranges, most_parts) && own.is_exact && use.is_exact;
    use.kinds |= 1U << kind;
    for (const byte_range each : own.ranges)
    {
      use.parts.push_back(
        {static_cast<access_kind>(kind), {each.begin - memory.range.begin, each.end - memory.range.begin}});
    }
  }
  use.always = use.kinds;
  return use;
}

} // namespace

bool pointer_use::fits(const kernel_arguments& arguments) const
{
  const pointer_argument* const own   = arguments.pointer_at(word);
  const pointer_argument* const first = word == first_word ? own : arguments.pointer_at(first_word);
  return own != nullptr && first != nullptr && own->memory.size == size
      && own->address - own->memory.range.begin == offset && own->memory.range.begin == first->memory.range.begin;
}

bool pointer_use::operator==(const pointer_use& other) const
{
  return std::tie(word, first_word, offset, size, kinds, is_exact, parts)
      == std::tie(other.word, other.first_word, other.offset, other.size, other.kinds, other.is_exact, other.parts);
}

pointer_uses uses_in(const footprint& accesses, const kernel_arguments& arguments, footprint& outside)
{
  std::map<std::uint64_t, touched_buffer> buffers; // By their ends.
  for (const pointer_argument& each : arguments.pointers)
  {
    if (!each.memory.range.empty())
    {
      buffers.try_emplace(each.memory.range.end, touched_buffer{&each});
    }
  }

  for (const access& touched : accesses)
  {
    auto at = buffers.upper_bound(touched.range.begin);
    if (at != buffers.end() && at->second.first->memory.range.contains(touched.range))
    {
      at->second.kinds.at(static_cast<std::size_t>(touched.kind)).add(touched, touched.range);
      continue;
    }
    footprint rest{touched};
    for (; at != buffers.end() && at->second.first->memory.range.overlaps(touched.range); ++at)
    {
      const byte_range range = at->second.first->memory.range;
      at->second.kinds.at(static_cast<std::size_t>(touched.kind)).add(touched, range);
      subtract(rest, range);
    }
    outside.insert(outside.end(), rest.begin(), rest.end());
  }

  pointer_uses uses;
  for (const pointer_argument& each : arguments.pointers)
  {
    if (const auto found = buffers.find(each.memory.range.end); found != buffers.end())
    {
      std::optional<pointer_use>& summary = found->second.summary;
      if (pointer_use use = summary ? *summary : summary.emplace(summarise(found->second)); use.kinds != 0)
      {
        use.word   = each.word;
        use.offset = each.address - each.memory.range.begin;
        uses.push_back(std::move(use));
      }
    }
  }
  return uses;
}

const pointer_use* use_at(const pointer_uses& uses, std::uint32_t word)
{
  const auto found =
    std::partition_point(uses.begin(), uses.end(), [&](const pointer_use& each) { return each.word < word; });
  return found != uses.end() && found->word == word ? &*found : nullptr;
}

bool widen(pointer_uses& known, const pointer_uses& seen, const kernel_arguments& arguments)
{
  bool is_surprising = false;
  for (pointer_use& use : known)
  {
    const pointer_use* const now = use_at(seen, use.word);
    if (now == nullptr && arguments.pointer_at(use.word) == nullptr)
    {
      continue;
    }
    const pointer_use none{use.word, use.first_word, 0, 0};
    const pointer_use& other = now != nullptr ? *now : none;
    const bool has_moved     = use.parts != other.parts;
    is_surprising            = is_surprising || (other.kinds & ~use.kinds) != 0 || (use.is_exact && has_moved);
    use.kinds |= other.kinds;
    use.always &= other.kinds;
    use.is_exact = use.is_exact && other.is_exact && !has_moved;
    if (has_moved)
    {
      use.parts.clear();
    }
  }
  pointer_uses added;
  for (const pointer_use& each : seen)
  {
    // The same inputs give the same footprint, so a new pointer into such a buffer is a stale one.
    const auto is_exact_alias = [&](const pointer_use& use) {
      const pointer_use* const now = use_at(seen, use.word);
      return use.is_exact && now != nullptr && now->first_word == each.first_word;
    };
    if (use_at(known, each.word) == nullptr && std::none_of(known.begin(), known.end(), is_exact_alias))
    {
      added.push_back({each.word, each.first_word, each.offset, each.size, each.kinds});
      is_surprising = is_surprising || each.word == each.first_word;
    }
  }
  known.insert(known.end(), added.begin(), added.end());
  std::sort(known.begin(), known.end(), [](const auto& left, const auto& right) { return left.word < right.word; });
  return is_surprising;
}

void add_accesses(footprint& accesses, const pointer_use& use, const buffer& memory, bool is_same)
{
  constexpr std::array<access_kind, learned_kinds> guesses{access_kind::guessed_read,
                                                           access_kind::guessed_write,
                                                           access_kind::guessed_atomic_read,
                                                           access_kind::guessed_atomic_write,
                                                           access_kind::guessed_write};
  const byte_range range = memory.requested();
  const bool is_known    = is_same && use.is_exact;
  for (std::size_t kind = 0; kind < learned_kinds && !is_known; ++kind)
  {
    if (((use.kinds >> kind) & 1U) != 0)
    {
      accesses.push_back({guesses[kind], range, nullptr});
    }
  }
  for (auto part = use.parts.begin(); part != use.parts.end() && is_same; ++part)
  {
    accesses.push_back({is_known ? part->kind : access_kind::likely_part,
                        {range.begin + part->offsets.begin, range.begin + part->offsets.end},
                        nullptr});
  }
}

} // namespace races
