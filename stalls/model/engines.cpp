#include "engines.h"

#include <algorithm>
#include <map>

namespace stalls
{
namespace
{

// A narrow kernel finds room beside a wide one, so the two kinds compete only among themselves.
enum class engine_kind
{
  wide_kernels,
  narrow_kernels,
  uploads,
  downloads
};

std::pair<engine_kind, float> demand_of(const work& done)
{
  constexpr float filling_bytes = 1 << 22; // From this size, a copy or a memset is limited by the memory.
  float share                   = static_cast<float>(done.share) / whole_gpu;
  switch (done.kind)
  {
    case work_kind::upload:
    case work_kind::pageable_upload:
      return {engine_kind::uploads, 1.0F};
    case work_kind::download:
    case work_kind::pageable_download:
      return {engine_kind::downloads, 1.0F};
    case work_kind::memset:
    case work_kind::device_copy:
      share = std::min(static_cast<float>(done.size) / filling_bytes, 1.0F);
      break;
    default:
      break;
  }
  return {share > 0.25F ? engine_kind::wide_kernels : engine_kind::narrow_kernels, share};
}

// While the running work needs more than the engine has, all of it is taken to be slowed alike.
void remove_contention(const std::vector<work>& works,
                       const std::vector<position>& users,
                       std::vector<engine_use>& uses)
{
  struct change
  {
    nanoseconds time;
    position user;
    bool is_end;
  };

  std::vector<change> changes;
  for (const position user : users)
  {
    changes.push_back({works[user].start, user, false});
    changes.push_back({works[user].end(), user, true});
  }
  std::stable_sort(changes.begin(), changes.end(), [](const change& a, const change& b) { return a.time < b.time; });
  double demand          = 0;
  double progress        = 0; // That of work which had been running from the start.
  nanoseconds now        = changes.front().time;
  nanoseconds busy_until = 0;
  for (const auto& [time, user, is_end] : changes)
  {
    progress += static_cast<double>(time - now) / std::max(demand, 1.0);
    now             = time;
    engine_use& use = uses[user];
    demand += is_end ? -use.share : use.share;
    use.duration_alone = static_cast<nanoseconds>(progress) - (is_end ? use.duration_alone : 0);
    if (!is_end)
    {
      use.busy_until = busy_until;
      busy_until     = std::max(busy_until, works[user].end());
    }
  }
}

} // namespace

engine_uses find_engine_uses(const std::vector<work>& works)
{
  engine_uses found{std::vector<engine_use>(works.size())};
  std::map<std::pair<number, engine_kind>, std::vector<position>> users;
  for (std::size_t at = 0; at < works.size(); ++at)
  {
    const auto [kind, share] = demand_of(works[at]);
    found.of_work[at]        = {none, share, works[at].duration};
    users[{works[at].device, kind}].push_back(static_cast<position>(at));
  }
  for (const auto& [engine, list] : users)
  {
    const number stream = works[list.front()].stream;
    if (std::any_of(list.begin(), list.end(), [&](position user) { return works[user].stream != stream; }))
    {
      remove_contention(works, list, found.of_work);
      for (const position user : list)
      {
        found.of_work[user].engine = found.engines;
      }
      ++found.engines;
    }
  }
  return found;
}

nanoseconds engine_schedule::reserve(nanoseconds now, nanoseconds start, nanoseconds amount)
{
  constexpr std::size_t most_intervals = 1U << 13U;
  while (!busy_.empty() && (busy_.front().second < now || busy_.size() > most_intervals))
  {
    busy_.pop_front();
  }
  if (busy_.empty() || busy_.back().second < start)
  {
    return busy_.emplace_back(start, start + amount).second;
  }
  const auto first =
    std::partition_point(busy_.begin(), busy_.end(), [&](const auto& interval) { return interval.second < start; });
  const nanoseconds begin = std::min(start, first->first);
  auto next               = first;
  for (; next != busy_.end() && next->first - start < amount; ++next)
  {
    amount -= std::max<nanoseconds>(next->first - start, 0);
    start = next->second;
  }
  return busy_.insert(busy_.erase(first, next), {begin, start + amount})->second;
}

} // namespace stalls
