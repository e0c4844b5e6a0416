#include "host_signals.h"

#include <utility>

namespace races
{

void host_signals::signal(const vector_clock& clock, std::uint64_t tick)
{
  known_since_.resize(std::max(known_since_.size(), clock.chains()));
  for (std::size_t chain = 0; chain < clock.chains(); ++chain)
  {
    auto& steps = known_since_[chain];
    if (const auto further = steps.lower_bound(clock[chain]); further != steps.end() && further->second <= tick)
    {
      continue;
    }
    const auto at = steps.insert_or_assign(clock[chain], tick).first;
    while (at != steps.begin() && std::prev(at)->second >= tick)
    {
      steps.erase(std::prev(at));
    }
    // The oldest steps become one, long after the operations between them have been checked.
    if (constexpr std::size_t most_steps = 1U << 14U; steps.size() > most_steps)
    {
      std::next(steps.begin())->second = steps.begin()->second;
      steps.erase(steps.begin());
    }
  }
}

bool host_signals::may_order(const work& earlier, const work& later) const
{
  if (earlier.place.chain >= known_since_.size())
  {
    return false;
  }
  const auto& steps = known_since_[earlier.place.chain];
  const auto step   = steps.lower_bound(earlier.place.tick);
  // After a wait that we cannot follow, an operation may start at any time.
  return step != steps.end() && (step->second < later.earliest_start || later.unseen_before != 0);
}

void host_signals::watch(id kernel, const node_ptr& place, footprint memory)
{
  if (!memory.empty())
  {
    running_[kernel] = {place, std::move(memory)};
  }
}

void host_signals::add_flag(const node_ptr& setter, byte_range flag, const running_kernel& kernel)
{
  const auto overlaps = [&](const auto& each) { return each.range.overlaps(flag); };
  const auto read     = std::find_if(kernel.reads.begin(), kernel.reads.end(), overlaps);
  if (read == kernel.reads.end() && std::any_of(kernel.watched.begin(), kernel.watched.end(), overlaps))
  {
    const node_ptr* const earlier = unread_flags_.find(flag.begin);
    unread_flags_.assign(flag, graph_.join(setter, earlier != nullptr ? *earlier : nullptr));
    return;
  }
  const std::uint64_t tick = read != kernel.reads.end() ? read->tick : setter->place.tick;
  std::uint64_t& earliest  = setter->task->signal_tick;
  earliest                 = earliest == 0 ? tick : std::min(earliest, tick);
}

void host_signals::add_footprint(id kernel, const node_ptr& finished)
{
  auto entry                    = running_.extract(kernel);
  const running_kernel observed = entry ? std::move(entry.mapped()) : running_kernel{};
  for (const access& touched : finished->accesses)
  {
    constexpr std::uint64_t widest_flag = 8;
    if (touched.kind == access_kind::atomic_write
        || (touched.kind == access_kind::write && touched.range.size() <= widest_flag))
    {
      memory_.for_each(touched.range, finished->place.tick, [&](byte_range part, const allocation& memory) {
        if (memory.memory == memory_kind::pinned)
        {
          add_flag(finished, part, observed);
        }
      });
    }
  }
  if (finished->task->signal_tick != 0)
  {
    signal(finished->clock, finished->task->signal_tick);
  }
  if (observed.reader)
  {
    graph_.release(*observed.reader);
  }
  if (unread_flags_.size() > 2 * flags_after_sweep_)
  {
    unread_flags_.erase_if([&](const node_ptr& setter) { return graph_.host()->clock.covers(setter->clock); });
    flags_after_sweep_ = unread_flags_.size();
  }
}

void host_signals::add_host_read(byte_range range)
{
  const std::uint64_t tick = graph_.next_tick();
  unread_flags_.for_each(range, [&](byte_range, const node_ptr& setter) { signal(setter->clock, tick); });
  unread_flags_.erase(range);
  for (auto& [number, kernel] : running_)
  {
    const auto overlaps = [&](const access& each) { return each.range.overlaps(range); };
    const auto contains = [&](const host_read& each) { return each.range.contains(range); };
    if (std::any_of(kernel.watched.begin(), kernel.watched.end(), overlaps)
        && std::none_of(kernel.reads.begin(), kernel.reads.end(), contains))
    {
      kernel.reads.push_back({range, tick});
      if (!kernel.reader)
      {
        graph_.set_host(kernel.reader = graph_.append(nullptr));
      }
    }
  }
}

// A kernel that has not ended may have set any flag.
void host_signals::finish()
{
  for (const auto& [number, kernel] : std::exchange(running_, {}))
  {
    if (kernel.reader)
    {
      signal(kernel.place->clock, kernel.reads.front().tick);
      graph_.release(*kernel.reader);
    }
  }
}

} // namespace races
