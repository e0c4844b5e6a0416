#include "timeline.h"

#include <algorithm>
#include <map>

namespace stalls
{
namespace
{

constexpr nanoseconds shortest_gap = 3000; // The GPU needs up to this between two kernels.

struct issued_work
{
  const work* done;
  position step;
  position cause; // The latest wait before it.
  bool is_steady;
};

void add_gaps(const segment& part,
              const std::vector<wait>& waits,
              const replayer& replay,
              std::vector<issued_work>& works,
              std::vector<slice>& slices)
{
  std::stable_sort(
    works.begin(), works.end(), [](const auto& a, const auto& b) { return a.done->start < b.done->start; });
  std::map<number, nanoseconds> ends; // By device.
  for (const auto& [done, step, cause, is_steady] : works)
  {
    nanoseconds& end = ends.try_emplace(done->device, done->start).first->second;
    if (const nanoseconds length = done->start - end; length > shortest_gap)
    {
      slice gap{is_steady ? slice_kind::idle : slice_kind::unsteady_idle, done->device, end, length};
      // Work that was queued in time was held back by the GPU itself.
      const bool was_late = part.calls[step].end() + shortest_gap > end;
      if (is_steady && was_late && cause != none && replay.starved_before(step) < length / 2)
      {
        gap.detail  = static_cast<number>(waits[cause].kind);
        gap.subject = waits[cause].place;
      }
      if (was_late)
      {
        slices.push_back(gap);
      }
    }
    end = std::max(end, done->end());
  }
}

} // namespace

void add_slices(const segment& part,
                const std::vector<wait>& waits,
                const std::vector<stretch>& steady,
                const replayer& replay,
                std::vector<slice>& slices)
{
  for (const auto& [begin, end] : replay.recorded_spans())
  {
    slices.push_back({slice_kind::steady, 0, begin, end - begin});
  }
  std::vector<issued_work> works;
  auto current        = steady.begin();
  position cause      = none;
  bool has_work_since = false;
  for (position at = 0; at != static_cast<position>(part.calls.size()); ++at)
  {
    const joined_call& made = part.calls[at];
    if (current != steady.end() && at >= current->end)
    {
      ++current;
    }
    if (const wait& found = waits[at]; found.place != none)
    {
      slices.push_back(
        {slice_kind::wait, made.thread, made.start, made.duration, static_cast<number>(found.kind), found.place});
      // Of waits in a row, the longest has emptied the queue.
      if (cause == none || has_work_since || made.duration > part.calls[cause].duration)
      {
        cause = at;
      }
      has_work_since = false;
    }
    else if (made.has_work())
    {
      has_work_since = true;
    }
    for (position each = made.first_work; each != made.end_work; ++each)
    {
      const work& done     = part.works[each];
      const number subject = done.kind == work_kind::kernel ? done.name : done.size;
      slices.push_back(
        {slice_kind::work, done.stream, done.start, done.duration, static_cast<number>(done.kind), subject});
      works.push_back({&done, at, cause, current != steady.end() && at > current->first});
    }
  }
  add_gaps(part, waits, replay, works, slices);
}

nanoseconds idle_time(const segment& part, const std::vector<std::pair<nanoseconds, nanoseconds>>& spans)
{
  std::vector<std::pair<nanoseconds, nanoseconds>> busy;
  busy.reserve(part.works.size());
  for (const work& done : part.works)
  {
    busy.emplace_back(done.start, done.end());
  }
  std::sort(busy.begin(), busy.end());
  nanoseconds idle    = 0;
  nanoseconds covered = long_ago;
  auto next           = busy.begin();
  for (const auto& [begin, end] : spans)
  {
    for (covered = std::max(covered, begin); next != busy.end() && next->first < end; ++next)
    {
      idle += std::max<nanoseconds>(next->first - covered, 0);
      covered = std::max(covered, next->second);
    }
    idle += std::max<nanoseconds>(end - covered, 0);
  }
  return idle;
}

nanoseconds held_back_time(const segment& part, const plan& graph, const std::vector<stretch>& steady)
{
  constexpr nanoseconds shortest_turn = 200'000;
  std::vector<std::pair<const work*, nanoseconds>> works; // With when each was ready, if it counts.
  works.reserve(part.works.size());
  for (const work& done : part.works)
  {
    works.emplace_back(&done, done.start);
  }
  for (const stretch& calls : steady)
  {
    for (position at = calls.first; at != calls.end; ++at)
    {
      if (const joined_call& made = part.calls[at]; made.kind == call_kind::launch && made.has_work())
      {
        const position before         = graph.nodes[graph.steps[at].first_work].after[0];
        works[made.first_work].second = std::max(made.end(), graph.recorded_ends[before]);
      }
    }
  }
  std::sort(works.begin(), works.end(), [](const auto& a, const auto& b) { return a.first->start < b.first->start; });
  nanoseconds total   = 0;
  nanoseconds covered = long_ago;
  for (const auto& [done, ready] : works)
  {
    const nanoseconds delay = done->start - std::max(ready, covered);
    total += delay > shortest_turn ? delay : 0;
    covered = std::max(covered, done->end());
  }
  return total;
}

} // namespace stalls
