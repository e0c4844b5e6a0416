#include "access.h"

#include <algorithm>

namespace races
{
namespace
{

void set_bits(block_mask& mask, byte_range range, std::uint64_t block)
{
  range = range.within({block, block + block_size});
  for (std::uint64_t at = range.begin; at < range.end;)
  {
    const std::uint64_t count = std::min(64 - (at % 64), range.end - at);
    mask[(at - block) / 64] |= (~std::uint64_t{0} >> (64 - count)) << (at % 64);
    at += count;
  }
}

} // namespace

block_mask mask_of(byte_range range, std::uint64_t block)
{
  block_mask mask{};
  set_bits(mask, range, block);
  return mask;
}

common_bytes common_to(const block_mask& left, const block_mask& right, std::uint64_t block)
{
  common_bytes found;
  for (std::size_t word = left.size(); word-- > 0;)
  {
    if (const std::uint64_t both = left[word] & right[word])
    {
      found.first = block + (64 * word) + __builtin_ctzll(both);
      found.count += __builtin_popcountll(both);
    }
  }
  return found;
}

common_bytes common_to(const access& touched, byte_range part)
{
  const std::uint64_t block = touched.range.begin;
  return touched.mask ? common_to(*touched.mask, mask_of(part, block), block) : common_bytes{part.begin, part.size()};
}

void add_range(footprint& accesses, access_kind kind, byte_range range)
{
  if (range.empty())
  {
    return;
  }
  const std::uint64_t block = block_of(range.begin);
  const byte_range whole{block, block + block_size};
  const auto in_block = [&](const access& each) {
    return each.kind == kind && each.range.begin >= whole.begin && each.range.end <= whole.end;
  };
  if (!accesses.empty() && accesses.back().kind == kind)
  {
    access& last = accesses.back();
    if (!last.mask && last.range.begin <= range.begin && range.begin <= last.range.end)
    {
      last.range.end = std::max(last.range.end, range.end);
      return;
    }
    if (last.mask && last.range.begin == block && range.end <= whole.end)
    {
      set_bits(*last.mask, range, block);
      return;
    }
  }
  accesses.push_back({kind, range, nullptr});

  constexpr std::ptrdiff_t worth_a_mask = 6;
  const auto plain_in_block             = [&](const access& each) { return !each.mask && in_block(each); };
  if (accesses.size() >= worth_a_mask && std::all_of(accesses.end() - worth_a_mask, accesses.end(), plain_in_block))
  {
    const auto mask = std::make_shared<block_mask>();
    for (std::ptrdiff_t left = worth_a_mask; left > 0; --left)
    {
      set_bits(*mask, accesses.back().range, block);
      accesses.pop_back();
    }
    accesses.push_back({kind, whole, mask});
  }
}

} // namespace races
