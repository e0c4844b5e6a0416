#include "common_causes.h"

namespace races
{
namespace
{

bool is_or_follows(const work& later, const work& earlier)
{
  return later.place.chain == earlier.place.chain ? later.place.tick >= earlier.place.tick
                                                  : later.clock && later.clock->covers(earlier.place);
}

bool is_mended_by_a_wait(const conflict& pair)
{
  const work& first = *pair.first;
  return pair.grid_wait == grid_wait_fault::none && first.stream != host_stream && first.kind != work_kind::free
      && (pair.second->kind != work_kind::block_free || pair.next_use);
}

} // namespace

// Work between two waits shares one clock. With very many chains, clocks would outweigh the accesses.
void common_causes::remember_clock(work& task, const vector_clock& clock)
{
  if (constexpr std::size_t most_chains = 128; clock.chains() > most_chains)
  {
    return;
  }
  clocks_.resize(std::max(clocks_.size(), task.place.chain + 1));
  std::shared_ptr<const vector_clock>& latest = clocks_[task.place.chain];
  bool is_same                                = latest != nullptr;
  for (std::size_t chain = 0; is_same && chain < clock.chains(); ++chain)
  {
    is_same = chain == task.place.chain || (*latest)[chain] == clock[chain];
  }
  task.clock = latest = is_same ? latest : std::make_shared<const vector_clock>(clock);
}

// Within a graph's launch, the wait is an edge, and the stream says nothing about the order.
bool common_causes::orders(const occurrence& owner, wait_place place, const occurrence& other)
{
  const work& first  = *owner.first;
  const work& second = *owner.second;
  bool is_awaited    = is_or_follows(first, *other.first);
  bool has_waited    = is_or_follows(*other.second, second);
  if (first.stream == second.stream)
  {
    return place == wait_place::before_second && is_awaited && has_waited;
  }
  if (place == wait_place::before_second)
  {
    is_awaited = is_awaited || (other.first->stream == first.stream && other.first->place.tick < owner.second_tick);
  }
  else
  {
    has_waited = has_waited || (other.second->stream == second.stream && other.second->place.tick > first.place.tick);
  }
  return is_awaited && has_waited;
}

void common_causes::compare(std::size_t owner, const occurrence& seen, std::size_t finding, std::size_t most_owners)
{
  history& other = findings_[finding - 1];
  for (const wait_place place : {wait_place::before_second, wait_place::after_first})
  {
    if (owner != finding && other.example && other.owners.size() < most_owners && orders(seen, place, *other.example)
        && other.owners.emplace(owner, place).second)
    {
      waits_.push_back({finding, owner, place});
    }
  }
}

// Work is not checked in the order of its issue, so an occurrence may come before or after the example that its wait
// would order. The limits bound the cost of a program with thousands of races. Beyond them, findings stay apart.
void common_causes::add(std::size_t finding, const conflict& pair)
{
  constexpr std::size_t most_compared    = 2048;
  constexpr std::size_t most_owners      = 64;
  constexpr std::size_t most_occurrences = 4;
  const bool is_new                      = finding > findings_.size();
  findings_.resize(std::max(findings_.size(), finding));
  if (!is_mended_by_a_wait(pair))
  {
    return;
  }
  const occurrence seen{pair.first, pair.next_use ? pair.next_use : pair.second, pair.second->place.tick};
  const std::size_t oldest = findings_.size() - std::min(findings_.size(), most_compared) + 1;
  history& own             = findings_[finding - 1];
  if (is_new)
  {
    own.example     = seen;
    latest_example_ = std::max(latest_example_, seen.second->place.tick);
    for (std::size_t other = oldest; other < finding; ++other)
    {
      const history& earlier = findings_[other - 1];
      if (earlier.example)
      {
        compare(other, *earlier.example, finding, most_owners);
      }
      for (const occurrence& each : earlier.latest)
      {
        compare(other, each, finding, most_owners);
      }
    }
  }
  else
  {
    own.latest.push_front(seen);
    own.latest.resize(std::min(own.latest.size(), most_occurrences));
  }
  for (std::size_t other = oldest; other <= findings_.size() && seen.first->place.tick < latest_example_; ++other)
  {
    compare(finding, seen, other, 2 * most_owners);
  }
}

} // namespace races
