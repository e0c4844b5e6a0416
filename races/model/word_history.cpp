#include "word_history.h"

namespace races
{
namespace
{

constexpr std::size_t most_kept = 1U << 16U; // Far more than a launch queue holds.

auto first_not_before(const std::deque<word_write>& chain, const node& waiter)
{
  return std::partition_point(
    chain.begin(), chain.end(), [&](const word_write& each) { return waiter.clock.covers(each.writer->place); });
}

} // namespace

void word_history::track(std::uint64_t address)
{
  if (const auto [at, is_new] = words_.try_emplace(address); is_new)
  {
    if (const node_ptr* const memset = zeroed_.find(address))
    {
      at->second[(*memset)->place.chain].push_back({*memset, 0});
    }
  }
}

void word_history::add(std::uint64_t address, word_write write)
{
  track(address);
  std::deque<word_write>& chain = words_[address][write.writer->place.chain];
  while (chain.size() == most_kept || (chain.size() > 1 && graph_.horizon().covers(chain[1].writer->place)))
  {
    chain.pop_front();
  }
  const auto later = std::partition_point(chain.begin(), chain.end(), [&](const word_write& each) {
    return each.writer->place.tick < write.writer->place.tick;
  });
  chain.insert(later, std::move(write));
}

void word_history::add_work(const node_ptr& checked)
{
  for (const access& touched : checked->accesses)
  {
    if (!writes(touched.kind))
    {
      continue;
    }
    const bool is_zero = checked->task->writes_zeros && !touched.mask;
    for (auto at = words_.lower_bound(touched.range.begin & ~std::uint64_t{3});
         at != words_.end() && at->first < touched.range.end;
         ++at)
    {
      const byte_range word{at->first, at->first + 4}; // Of a wide word, the half that counts up.
      if (const std::optional<access> common = intersection(touched, {touched.kind, word, nullptr}))
      {
        const bool is_known = is_zero && common->range.size() == word.size();
        add(word.begin, {checked, is_known ? std::optional<std::uint64_t>{0} : std::nullopt});
      }
    }
    if (is_zero && zeroed_.size() >= most_kept)
    {
      zeroed_ = {};
    }
    if (is_zero)
    {
      zeroed_.assign(touched.range, checked);
    }
    else if (zeroed_.size() != 0)
    {
      zeroed_.erase(touched.range);
    }
  }
}

const word_write* word_history::satisfied_before(const value_wait& wait, const node& waiter) const
{
  std::vector<const word_write*> latest;
  for (const auto& [number, chain] : words_.at(wait.address))
  {
    if (const auto end = first_not_before(chain, waiter); end != chain.begin())
    {
      latest.push_back(&*std::prev(end));
    }
  }
  const word_write* found = nullptr;
  for (const word_write* const each : latest)
  {
    const auto replaces = [&](const word_write* other) {
      return other != each && other->writer->clock.covers(each->writer->place);
    };
    if (std::none_of(latest.begin(), latest.end(), replaces))
    {
      if (!wait.is_satisfied_by(*each))
      {
        return nullptr;
      }
      found = each;
    }
  }
  return found;
}

const word_write* word_history::earliest_opener(const value_wait& wait, const node& waiter) const
{
  const word_write* found = nullptr;
  for (const auto& [number, chain] : words_.at(wait.address))
  {
    const auto follows_waiter = [&](const word_write& each) { return each.writer->clock.covers(waiter.place); };
    const auto first          = std::find_if(first_not_before(chain, waiter), chain.end(), [&](const word_write& each) {
      return wait.is_satisfied_by(each) || follows_waiter(each);
    });
    if (first != chain.end() && !follows_waiter(*first)
        && (found == nullptr || first->writer->place.tick < found->writer->place.tick))
    {
      found = &*first;
    }
  }
  return found;
}

} // namespace races
