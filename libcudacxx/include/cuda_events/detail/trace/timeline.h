// Lays entries out as slices on tracks, all on the host's clock.

#pragma once

#include <cuda_events/detail/trace/record_index.h>

#include <algorithm>
#include <limits>
#include <map>

CUDA_EVENTS_BEGIN_DETAIL

struct track
{
  std::optional<int> device; // None for a host thread.
  std::string name;
  std::int64_t reached = std::numeric_limits<std::int64_t>::min(); // The stream cannot get to later work before this.
};

// In nanoseconds. What takes no time is one long, so that an arrow has something to hold on to.
struct slice
{
  std::size_t track  = 0;
  std::int64_t begin = 0;
  std::int64_t end   = 0;
};

class timeline
{
public:
  timeline(const std::vector<trace_entry>& entries, const record_index& records)
      : slices(entries.size())
      , records_(records)
      , seen_done_(entries.size(), std::numeric_limits<std::int64_t>::max())
  {
    std::vector<std::pair<std::int64_t, std::size_t>> by_issue;
    by_issue.reserve(entries.size());
    for (const trace_entry& entry : entries)
    {
      std::visit(
        [&](const auto& one) {
          origin = std::min(origin, count(one.time));
          by_issue.emplace_back(survey(one), by_issue.size());
        },
        entry);
    }
    std::sort(by_issue.begin(), by_issue.end()); // Regions are reported late.
    for (const auto& issued : by_issue)
    {
      std::visit([&](const auto& one) { slices[issued.second] = place(one, issued.second); }, entries[issued.second]);
    }
    nest();
  }

  std::vector<track> tracks;
  std::vector<slice> slices; // One for each entry.
  std::int64_t origin = std::numeric_limits<std::int64_t>::max();

private:
  using track_pool = std::multimap<std::int64_t, std::size_t>; // Tracks, by the time from which each is free.

  static std::int64_t count(host_time time) noexcept
  {
    return std::chrono::nanoseconds{time.time_since_epoch()}.count();
  }

  // Each survey() notes what an entry says of other times, and gives the time at which the entry was issued.
  template <class Entry>
  static std::int64_t survey(const Entry& entry) noexcept
  {
    return count(entry.time);
  }

  std::int64_t survey(const record_entry& record)
  {
    align(record);
    return count(record.time);
  }

  std::int64_t survey(const region_entry& region)
  {
    align(region);
    return count(region.end);
  }

  std::int64_t survey(const wait_entry& wait)
  {
    if (const auto record = records_.position_of(wait); record && wait.on_host() && wait.completed)
    {
      seen_done_[*record] = std::min(seen_done_[*record], count(wait.end) - 2);
    }
    return count(wait.time);
  }

  // The GPU cannot get anywhere before the host has asked it to. The least shift that respects this for a whole time
  // base is off by the shortest launch latency in the trace, and takes no synchronisation.
  template <class Entry>
  void align(const Entry& entry)
  {
    if (entry.reached.base != 0)
    {
      const std::int64_t least = count(entry.time) - entry.reached.offset.count();
      std::int64_t& shift      = shifts_.try_emplace(entry.reached.base, least).first->second;
      shift                    = std::max(shift, least);
    }
  }

  // When the GPU got to the entry if that is known, else when the host did.
  template <class Entry>
  std::int64_t reached(const Entry& entry)
  {
    return entry.reached.base != 0 ? entry.reached.offset.count() + shifts_[entry.reached.base] : count(entry.time);
  }

  template <class Entry>
  slice place(const Entry& entry, std::size_t /*position*/)
  {
    return {thread_track(entry.thread), count(entry.time), count(entry.time) + 1};
  }

  slice place(const record_entry& record, std::size_t position)
  {
    return mark(record, reached(record), seen_done_[position], !record.captured);
  }

  slice place(const graph_submit_entry& submit, std::size_t position)
  {
    return mark(submit, count(submit.time), seen_done_[position], true);
  }

  slice place(const wait_entry& wait, std::size_t /*position*/)
  {
    if (wait.on_host())
    {
      const std::int64_t begin = count(wait.time);
      const std::int64_t end   = std::max(count(wait.end), begin + 1);
      return {wait.asynchronous ? free_track(callback_tracks_, begin, end, {std::nullopt, "callbacks"})
                                : thread_track(wait.thread),
              begin,
              end};
    }
    const auto record = records_.position_of(wait);
    const std::int64_t earliest =
      record ? std::max({count(wait.time), count(wait.end), slices[*record].end}) : count(wait.time);
    return mark(wait, earliest, std::numeric_limits<std::int64_t>::max(), !wait.captured);
  }

  slice place(const region_entry& region, std::size_t /*position*/)
  {
    const std::int64_t begin = reached(region);
    const slice placed{stream_track(region), begin, begin + std::max<std::int64_t>(region.duration.count(), 1)};
    tracks[placed.track].reached = std::max(tracks[placed.track].reached, placed.end);
    return placed;
  }

  // The first moment at which the stream can have been there, given all that came before on it.
  template <class Entry>
  slice mark(const Entry& entry, std::int64_t earliest, std::int64_t latest, bool runs)
  {
    const std::size_t on     = stream_track(entry);
    std::int64_t& progress   = tracks[on].reached;
    const std::int64_t after = runs ? std::max(earliest, progress) : earliest;
    const std::int64_t begin = std::max(count(entry.time), std::min(after, latest));
    progress                 = runs ? std::max(progress, begin + 1) : progress;
    return {on, begin, begin + 1};
  }

  std::size_t thread_track(int thread)
  {
    const auto [found, is_new] = thread_tracks_.try_emplace(thread, tracks.size());
    if (is_new)
    {
      tracks.push_back({std::nullopt, thread_name(thread)});
    }
    return found->second;
  }

  // For slices that overlap at will: there are as many tracks in `pool` as there are slices at once.
  std::size_t free_track(track_pool& pool, std::int64_t begin, std::int64_t end, const track& like)
  {
    std::size_t on = tracks.size();
    if (const auto first = pool.begin(); first != pool.end() && first->first <= begin)
    {
      on = first->second;
      pool.erase(first);
    }
    else
    {
      tracks.push_back(like);
    }
    pool.emplace(end, on);
    return on;
  }

  template <class Entry>
  std::size_t stream_track(const Entry& entry)
  {
    if (entry.stream_id == 0)
    {
      return thread_track(entry.thread);
    }
    const auto [found, is_new] = stream_tracks_.try_emplace(entry.stream_id, tracks.size());
    if (is_new)
    {
      tracks.push_back({entry.device, stream_name(entry)});
    }
    return found->second;
  }

  // Viewers drop a slice that begins inside another and ends outside it.
  void nest()
  {
    std::vector<std::vector<slice*>> by_track(tracks.size());
    for (slice& each : slices)
    {
      by_track[each.track].push_back(&each);
    }
    for (std::size_t index = 0; index < by_track.size(); ++index)
    {
      const track overflow{tracks[index].device, tracks[index].name + " (overlapping)"};
      track_pool pool;
      for (slice* each : nest_track(std::move(by_track[index]), !overflow.device))
      {
        each->track = free_track(pool, each->begin, each->end, overflow);
      }
    }
  }

  // Trims slices that stick out by rounding, or by a thread's waiting for several events at once. Gives the others.
  static std::vector<slice*> nest_track(std::vector<slice*> on_track, bool is_thread)
  {
    std::sort(on_track.begin(), on_track.end(), [](const slice* left, const slice* right) {
      return std::tie(left->begin, right->end, left) < std::tie(right->begin, left->end, right);
    });
    std::vector<slice*> open;
    std::vector<slice*> spilled;
    for (slice* each : on_track)
    {
      while (!open.empty() && open.back()->end <= each->begin)
      {
        open.pop_back();
      }
      if (!open.empty() && each->end > open.back()->end)
      {
        const std::int64_t rounding = 48 + ((open.back()->end - open.back()->begin) / 4'000'000);
        if (!is_thread && each->end - open.back()->end > rounding)
        {
          spilled.push_back(each);
          continue;
        }
        each->end = open.back()->end;
      }
      open.push_back(each);
    }
    return spilled;
  }

  const record_index& records_;
  std::vector<std::int64_t> seen_done_; // For each record, a time by which the host had seen it finish.
  std::map<std::uint64_t, std::int64_t> shifts_;
  track_pool callback_tracks_;
  std::unordered_map<int, std::size_t> thread_tracks_;
  std::unordered_map<std::uint64_t, std::size_t> stream_tracks_;
};

CUDA_EVENTS_END_DETAIL
