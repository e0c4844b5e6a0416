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

// The bytes of `touched` in a block that `other` touches too, or that it does not.
std::optional<access> select(const access& touched, const access& other, std::uint64_t block, bool common)
{
  block_mask mask         = touched.mask ? *touched.mask : mask_of(touched.range, block);
  const block_mask others = other.mask ? *other.mask : mask_of(other.range, block);
  std::uint64_t any       = 0;
  for (std::size_t word = 0; word < mask.size(); ++word)
  {
    any |= mask[word] &= common ? others[word] : ~others[word];
  }
  if (any == 0)
  {
    return std::nullopt;
  }
  return access{touched.kind, {block, block + block_size}, std::make_shared<block_mask>(mask)};
}

} // namespace

block_mask mask_of(byte_range range, std::uint64_t block)
{
  block_mask mask{};
  set_bits(mask, range, block);
  return mask;
}

common_bytes bytes_in(const access& touched)
{
  if (!touched.mask)
  {
    return {touched.range.begin, touched.range.size()};
  }
  common_bytes found;
  for (std::size_t word = touched.mask->size(); word-- > 0;)
  {
    if (const std::uint64_t bits = (*touched.mask)[word])
    {
      found.first = touched.range.begin + (64 * word) + __builtin_ctzll(bits);
      found.count += __builtin_popcountll(bits);
    }
  }
  return found;
}

std::optional<access> intersection(const access& touched, const access& other)
{
  const byte_range both = touched.range.within(other.range);
  if (both.empty())
  {
    return std::nullopt;
  }
  return touched.mask || other.mask ? select(touched, other, block_of(both.begin), true)
                                    : access{touched.kind, both, nullptr};
}

bool touches(const footprint& accesses, byte_range range)
{
  return std::any_of(accesses.begin(), accesses.end(), [&](const access& each) {
    return intersection(each, {each.kind, range, nullptr}).has_value();
  });
}

void add_difference(footprint& accesses, const access& touched, const access& other)
{
  if (!touched.range.overlaps(other.range))
  {
    accesses.push_back(touched);
  }
  else if (!touched.mask && !other.mask)
  {
    for (const byte_range end :
         {byte_range{touched.range.begin, other.range.begin}, byte_range{other.range.end, touched.range.end}})
    {
      if (!end.empty())
      {
        accesses.push_back({touched.kind, end, nullptr});
      }
    }
  }
  else if (const std::optional<access> rest = select(touched, other, block_of(touched.range.begin), false))
  {
    accesses.push_back(*rest);
  }
}

void subtract(footprint& accesses, byte_range range)
{
  footprint rest;
  for (const access& each : accesses)
  {
    add_difference(rest, each, {each.kind, range, nullptr});
  }
  accesses = std::move(rest);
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
