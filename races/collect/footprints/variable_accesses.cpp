#include "variable_accesses.h"

namespace races
{

bool variable_accesses::add_read(std::vector<byte_range>& reads, byte_range range) const
{
  constexpr std::uint64_t near     = 1U << 20U;
  constexpr std::size_t most_reads = 16;
  for (byte_range& known : reads)
  {
    const byte_range both{std::min(known.begin, range.begin), std::max(known.end, range.end)};
    if (both.size() <= known.size() + range.size() + near && !memory_.was_allocated(both))
    {
      known = both;
      return true;
    }
  }
  if (reads.size() == most_reads)
  {
    return false;
  }
  reads.push_back(range);
  return true;
}

// Beyond the cap, all of this memory counts as written.
void variable_accesses::add_writes(const footprint& accesses)
{
  constexpr std::size_t most_ranges = 1U << 14U;
  for (const access& each : accesses)
  {
    if (writes(each.kind) && !memory_.was_allocated(each.range))
    {
      written_.assign(written_.size() < most_ranges ? each.range : everywhere, true);
    }
  }
}

bool variable_accesses::is_any_written(const std::vector<byte_range>& reads) const
{
  bool found = false;
  for (const byte_range range : reads)
  {
    written_.for_each(range, [&](byte_range, bool) { found = true; });
  }
  return found;
}

} // namespace races
