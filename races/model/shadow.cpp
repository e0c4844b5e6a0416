#include "shadow.h"

namespace races
{
namespace
{

block_mask bytes_in_block(const access& touched, std::uint64_t block)
{
  return touched.mask ? *touched.mask : mask_of(touched.range, block);
}

// Calls `visit(bit)` for the range's regions until that returns true, and returns whether it did.
template <std::size_t Bits, class Visit>
bool any_region(byte_range range, const std::bitset<Bits>&, Visit visit)
{
  constexpr unsigned shift  = 20;
  const std::uint64_t first = range.begin >> shift;
  for (std::uint64_t region = first; region <= (range.end - 1) >> shift && region < first + Bits; ++region)
  {
    if (visit(region % Bits))
    {
      return true;
    }
  }
  return false;
}

} // namespace

// Erases the masks in the range for which `keep(block, entry)` is false.
template <class Change>
void shadow::change_blocks(byte_range range, Change keep)
{
  for (auto at = blocks_.lower_bound(block_of(range.begin)); at != blocks_.end() && at->first < range.end;)
  {
    at = keep(at->first, at->second) ? std::next(at) : blocks_.erase(at);
  }
}

void shadow::insert(const access& touched, const work_ptr& by)
{
  latest_ = by->place.tick;
  any_region(touched.range, regions_, [&](std::size_t bit) {
    regions_.set(bit);
    return false;
  });
  change_blocks(touched.range, [&](std::uint64_t block, scattered& older) {
    const block_mask newer = bytes_in_block(touched, block);
    std::uint64_t left     = 0;
    for (std::size_t word = 0; word < newer.size(); ++word)
    {
      left |= older.mask[word] &= ~newer[word];
    }
    return left != 0;
  });
  if (touched.mask)
  {
    blocks_.emplace(touched.range.begin, scattered{by, *touched.mask});
  }
  else
  {
    ranges_.assign(touched.range, by);
  }
}

void shadow::for_each_overlap(const access& touched, std::uint64_t after, const visitor& visit) const
{
  const byte_range range = touched.range;
  if (!any_region(range, regions_, [&](std::size_t bit) { return regions_[bit]; }))
  {
    return;
  }
  ranges_.for_each(range, [&](byte_range part, const work_ptr& by) {
    if (by->place.tick > after)
    {
      visit(by, common_to(touched, part));
    }
  });
  for (auto at = blocks_.lower_bound(block_of(range.begin)); at != blocks_.end() && at->first < range.end; ++at)
  {
    if (at->second.by->place.tick > after)
    {
      visit(at->second.by, common_to(bytes_in_block(touched, at->first), at->second.mask, at->first));
    }
  }
}

void shadow::retire(std::uint64_t tick)
{
  if (tick >= latest_ ? bytes() != 0 : bytes() > 2 * bytes_after_sweep_)
  {
    ranges_.erase_if([&](const work_ptr& by) { return by->place.tick <= tick; });
    change_blocks({0, ~std::uint64_t{0}}, [&](std::uint64_t, scattered& each) { return each.by->place.tick > tick; });
    bytes_after_sweep_ = bytes();
    if (bytes_after_sweep_ == 0)
    {
      regions_.reset();
    }
  }
}

std::size_t shadow::bytes() const
{
  constexpr std::size_t entry = 80 + sizeof(work); // A tree node, and at worst an operation of its own.
  return (ranges_.size() * entry) + (blocks_.size() * (entry + sizeof(block_mask)));
}

} // namespace races
