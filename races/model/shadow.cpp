#include "shadow.h"

namespace races
{
namespace
{

constexpr unsigned region_shift            = 20;
constexpr std::size_t scans_worth_indexing = 32;

auto visit_common(const access& touched, std::uint64_t after, const shadow::visitor& visit)
{
  return [&touched, after, &visit](const auto& each) {
    if (const std::optional<access> common = intersection(touched, each.value.touched);
        common && each.value.by->place.tick > after)
    {
      visit(each.value.by, *common);
    }
  };
}

} // namespace

// Ranges are disjoint, so their addresses are keys enough.
void shadow::add(tree& entries, stored fresh)
{
  const byte_range range = fresh.touched.range;
  entries.assign({{range.begin, &entries == &ranges_ ? 0 : ++last_number_},
                  &entries == &displaced_ ? range.end : fresh.by->place.tick,
                  std::move(fresh)});
}

bool shadow::may_have(byte_range range) const
{
  return any_region(range, region_shift, regions_.size(), [&](std::size_t bit) { return regions_[bit]; });
}

// Visits the entries whose ranges overlap this one. The tick applies to all trees but that of displaced accesses.
template <class Visit>
void shadow::for_each_in(const tree& entries, byte_range range, std::uint64_t after, Visit visit) const
{
  if (&entries == &displaced_)
  {
    return entries.for_each({0, 0}, {range.end, 0}, range.begin, visit);
  }
  std::uint64_t first = block_of(range.begin);
  if (&entries == &ranges_)
  {
    const tree::entry* const before = entries.last_up_to({range.begin, 0});
    first = before != nullptr && before->value.touched.range.end > range.begin ? before->key.first : range.begin;
  }
  entries.for_each({first, 0}, {range.end, 0}, after, visit);
}

// Takes the bytes of `touched` from the entries that `matches`.
template <class Predicate>
void shadow::cut(tree& entries, const access& touched, Predicate matches)
{
  std::vector<tree::entry> found;
  for_each_in(entries, touched.range, 0, [&](const tree::entry& each) {
    if (matches(each.value))
    {
      found.push_back(each);
    }
  });
  for (const tree::entry& each : found)
  {
    footprint rest;
    add_difference(rest, each.value.touched, touched);
    if (&entries == &masks_ && !rest.empty())
    {
      entries.assign({each.key, each.weight, {rest.front(), each.value.by}});
      continue;
    }
    entries.erase(each.key);
    for (access& part : rest)
    {
      add(entries, {std::move(part), each.value.by});
    }
  }
}

void shadow::set_aside(const stored& older, const access& newer)
{
  if (const std::optional<access> common = intersection(older.touched, newer))
  {
    cut(displaced_, *common, [&](const stored& each) {
      return same_origin(*each.by, *older.by) && (!common->mask || each.touched.mask);
    });
    add(displaced_, {*common, older.by});
  }
}

void shadow::insert(const access& touched, const work_ptr& by, bool keep_displaced)
{
  latest_ = by->place.tick;
  any_region(touched.range, region_shift, regions_.size(), [&](std::size_t bit) {
    regions_.set(bit);
    return false;
  });
  keeps_displaced_ = keep_displaced;
  if (stored* const last = unindexed_.empty() ? nullptr : &unindexed_.back().entry;
      last != nullptr && !touched.mask && touched.range.contains(last->touched.range) && same_origin(*last->by, *by))
  {
    unindexed_.pop_back();
  }
  unindexed_.push_back({{touched, by}, latest_});
  if (constexpr std::size_t most_unindexed = 1U << 15U; unindexed_.size() > most_unindexed)
  {
    index_all();
  }
}

void shadow::index_all()
{
  for (scanned_ = 0; !unindexed_.empty(); unindexed_.pop_front())
  {
    stored& fresh         = unindexed_.front().entry;
    const access& touched = fresh.touched;
    const auto displace   = [&](const stored& older) {
      if (keeps_displaced_ && !same_origin(*older.by, *fresh.by))
      {
        set_aside(older, touched);
      }
      // The new range replaces one that it covers and that has the same key.
      return older.touched.mask || older.touched.range.begin != touched.range.begin
          || older.touched.range.end > touched.range.end;
    };
    cut(masks_, touched, displace);
    if (!touched.mask)
    {
      cut(ranges_, touched, displace);
    }
    tree& entries = touched.mask ? masks_ : ranges_;
    add(entries, std::move(fresh));
  }
}

// Makes the trees right for the range's accesses after that tick.
void shadow::index_for(byte_range range, std::uint64_t after)
{

  for (auto at = unindexed_.rbegin(); at != unindexed_.rend(); ++at)
  {
    if (at->tick <= after)
    {
      return;
    }
    if (at->entry.touched.range.overlaps(range) || ++scanned_ > scans_worth_indexing * unindexed_.size())
    {
      return index_all();
    }
  }
}

void shadow::for_each_overlap(const access& touched, std::uint64_t after, const visitor& visit)
{
  if (may_have(touched.range))
  {
    index_for(touched.range, after);
    for_each_in(ranges_, touched.range, after, visit_common(touched, after, visit));
    for_each_in(masks_, touched.range, after, visit_common(touched, after, visit));
  }
}

void shadow::for_each_displaced(const access& touched, std::uint64_t after, const visitor& visit) const
{
  for_each_in(displaced_, touched.range, after, visit_common(touched, after, visit));
}

void shadow::erase(byte_range range, const std::function<bool(const work&)>& matches)
{
  if (may_have(range))
  {
    const auto is_over = [&](const recent_access& each) {
      return range.contains(each.entry.touched.range) && matches(*each.entry.by);
    };
    const auto is_cut = [&](const recent_access& each) {
      return range.overlaps(each.entry.touched.range) && !range.contains(each.entry.touched.range)
          && matches(*each.entry.by);
    };
    scanned_ += unindexed_.size();
    if (scanned_ > scans_worth_indexing * unindexed_.size()
        || std::any_of(unindexed_.begin(), unindexed_.end(), is_cut))
    {
      index_all();
    }
    unindexed_.erase(std::remove_if(unindexed_.begin(), unindexed_.end(), is_over), unindexed_.end());
    for (tree* const entries : {&ranges_, &masks_, &displaced_})
    {
      cut(*entries, {access_kind::read, range, nullptr}, [&](const stored& each) { return matches(*each.by); });
    }
  }
}

void shadow::retire(std::uint64_t tick)
{
  const bool had_any = bytes() != 0;
  while (!unindexed_.empty() && unindexed_.front().tick <= tick)
  {
    unindexed_.pop_front();
  }
  scanned_ = unindexed_.empty() ? 0 : scanned_;
  if (tick >= latest_ ? had_any : bytes() > 2 * bytes_after_sweep_)
  {
    for (tree* const entries : {&ranges_, &masks_, &displaced_})
    {
      entries->erase_if([&](const tree::entry& each) { return each.value.by->place.tick <= tick; });
    }
    bytes_after_sweep_ = bytes();
    if (bytes_after_sweep_ == 0)
    {
      regions_.reset();
    }
  }
}

std::size_t shadow::bytes() const
{
  constexpr std::size_t entry = 128 + sizeof(work); // A tree node, and at worst an operation of its own.
  return (ranges_.size() * entry)
       + ((masks_.size() + displaced_.size() + unindexed_.size()) * (entry + sizeof(block_mask)));
}

} // namespace races
