#include "blind_spots.h"

namespace races
{

void blind_spots::add_place(const std::string& key, id site, std::uint64_t count)
{
  constexpr std::size_t most_sites = 32;
  if (std::map<id, std::uint64_t>& sites = places_[key];
      site != 0 && (sites.size() < most_sites || sites.count(site) != 0))
  {
    sites[site] += count;
  }
}

void blind_spots::add(const std::string& key, id site, std::uint64_t count, std::optional<position> within)
{
  const auto total = counts_.unchecked.try_emplace(key).first;
  total->second += count;
  if (!within || within->chain >= chains_.size() || within->tick <= chains_[within->chain].overlapped)
  {
    return add_place(key, site, count);
  }
  // Work that begins beside the oldest of so many also begins beside the others.
  std::deque<spot>& alone = chains_[within->chain].alone;
  if (constexpr std::size_t most_spots = 1024; alone.size() == most_spots)
  {
    alone.pop_front();
  }
  const auto is_before = [](std::uint64_t tick, const spot& each) { return tick < each.tick; };
  alone.insert(std::upper_bound(alone.begin(), alone.end(), within->tick, is_before),
               {within->tick, &total->first, site, count});
  alone_[key] += count;
}

void blind_spots::add_work(const work& task, const vector_clock& clock)
{
  if (task.stream != host_stream)
  {
    first_stream_        = first_stream_ != 0 ? first_stream_ : task.stream;
    has_several_streams_ = has_several_streams_ || task.stream != first_stream_;
  }
  chains_.resize(std::max(chains_.size(), task.place.chain + 1));
  chain_state& own = chains_[task.place.chain];
  own.latest_work  = task.place.tick;
  for (std::size_t index = 0; index < chains_.size(); ++index)
  {
    if (chain_state& other = chains_[index]; other.latest_work > clock[index])
    {
      has_several_streams_ = true; // Or branches of a graph, or the host.
      own.overlapped       = own.latest_work;
      other.overlapped     = other.latest_work;
      for (; !other.alone.empty() && other.alone.back().tick > clock[index]; other.alone.pop_back())
      {
        const spot& exposed = other.alone.back();
        alone_[*exposed.key] -= exposed.count;
        add_place(*exposed.key, exposed.site, exposed.count);
      }
    }
  }
}

std::map<std::string, std::uint64_t> blind_spots::harmless() const
{
  std::map<std::string, std::uint64_t> counts = alone_;
  for (const reason_row& row : reasons)
  {
    if (const auto total = counts_.unchecked.find(row.key);
        total != counts_.unchecked.end() && !has_several_streams_
        && (row.kind == coverage::between_streams || (row.kind == coverage::assumed_order && !has_host_memory_)))
    {
      counts[row.key] = total->second;
    }
  }
  return counts;
}

} // namespace races
