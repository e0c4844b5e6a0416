#include "gaps.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

namespace stalls
{
namespace
{

constexpr nanoseconds wake_error = 100'000; // A sleep may seem to end so much too early.
constexpr nanoseconds slow_wake  = 400'000; // From the end of work, through its host function, to a sleeper.

// When a sleep ends at the latest, if work that ends at `ready` wakes it. An idle CPU gets slower to wake.
nanoseconds latest_wake(const call& sleep, nanoseconds ready)
{
  const nanoseconds slept = std::max<nanoseconds>(ready - sleep.start, 0);
  return ready + slow_wake + std::min(slept, slow_wake) + (slept / sleep_resolution);
}

// The end of the sleep's wait for work that is `ready` then, if it is one. JAX copies on other threads: a sleeper that
// reads a result waits for its download too, and one that passes an argument waits only for its upload.
std::optional<nanoseconds> end_of_wait(segment& part, std::size_t sleep_at, nanoseconds ready)
{
  const call& sleep        = part.calls[sleep_at];
  const nanoseconds latest = latest_wake(sleep, ready);
  const auto first         = std::partition_point(part.calls.begin() + static_cast<std::ptrdiff_t>(sleep_at),
                                                  part.calls.end(),
                                                  [&](const call& made) { return made.start < ready; });
  std::unordered_map<number, call*> wakings; // By thread.
  for (auto made = first; made != part.calls.end() && made->start < std::min(sleep.end(), latest); ++made)
  {
    const work* const copy = made->has_work() ? &part.works[made->first_work] : nullptr;
    if ((made->flags & after_sleep) != 0)
    {
      wakings[made->thread] = &*made;
    }
    if (copy != nullptr && is_download(copy->kind) && wakings.count(made->thread) != 0)
    {
      wakings[made->thread]->flags |= serves_sleeper;
      return std::min(sleep.end(), latest_wake(sleep, std::max(copy->end(), ready)));
    }
    if (copy != nullptr && is_upload(copy->kind) && sleep.end() - made->end() < wake_error)
    {
      return std::nullopt;
    }
  }
  return sleep.end() < latest ? std::optional{sleep.end()} : std::nullopt;
}

// A thread's host functions that have not woken it, by when their streams reach them.
using pending_holds = std::map<nanoseconds, const call*>;

void match_sleep(segment& part, std::size_t at, pending_holds& holds)
{
  call& sleep = part.calls[at];
  sleep.site  = 0;
  auto hold   = holds.upper_bound(sleep.end());
  if (hold != holds.begin())
  {
    const auto& [ready, made] = *std::prev(hold);
    if (const std::optional<nanoseconds> end = end_of_wait(part, at, ready))
    {
      sleep.duration = std::max<nanoseconds>(*end - sleep.start, 0);
      sleep.site     = made->site;
      sleep.event    = made->event;
    }
    hold = holds.erase(holds.begin(), hold);
  }
  if (sleep.site == 0 && hold != holds.end() && hold->first - sleep.end() < wake_error)
  {
    sleep.site  = hold->second->site;
    sleep.event = hold->second->event;
  }
}

void match_sleeps(segment& part)
{
  std::unordered_map<number, nanoseconds> stream_ends;
  std::unordered_map<number, nanoseconds> event_times;
  std::unordered_map<number, pending_holds> holds; // By thread.
  for (std::size_t at = 0; at < part.calls.size(); ++at)
  {
    joined_call& made = part.calls[at];
    for (position each = made.first_work; each != made.end_work; ++each)
    {
      stream_ends[part.works[each].stream] = part.works[each].end();
    }
    switch (made.kind)
    {
      case call_kind::record_event:
        event_times[made.event] = stream_ends[made.stream];
        break;
      case call_kind::wait_event:
        stream_ends[made.stream] = std::max(stream_ends[made.stream], event_times[made.event]);
        break;
      case call_kind::hold_stream:
        made.event = -1 - static_cast<number>(at); // No handle is negative.
        holds[made.thread][std::max(stream_ends[made.stream], made.start)] = &made;
        break;
      case call_kind::sleep:
        match_sleep(part, at, holds[made.thread]);
        break;
      default:
        break;
    }
  }
}

// Shortens the gap to its wait, if the work ends in it and no more than the host's own time follows.
bool fit_hidden_wait(call& gap, const work& awaited)
{
  const nanoseconds host_time = std::clamp<nanoseconds>(gap.event, 0, gap.duration);
  const nanoseconds rest      = gap.end() - awaited.end();
  gap.context                 = awaited.context;
  gap.stream                  = awaited.stream;
  if (gap.duration == 0)
  {
    return true;
  }
  if (rest < -shortest_wait || rest > std::min(gap.duration, host_time + slow_wake))
  {
    return false;
  }
  const nanoseconds end = gap.end() - std::clamp<nanoseconds>(rest, 0, host_time);
  gap.duration -= host_time;
  gap.start = end - gap.duration;
  return true;
}

void match_hidden_waits(segment& part)
{
  std::unordered_map<number, const work*> latest; // By thread.
  std::unordered_map<number, std::pair<number, bool>> verdicts; // By key: how many more fit than not, and the proof.
  for (joined_call& made : part.calls)
  {
    if (made.has_work())
    {
      latest[made.thread] = &part.works[made.end_work - 1];
    }
    else if (made.kind == call_kind::hidden_wait)
    {
      const bool fits         = latest[made.thread] != nullptr && fit_hidden_wait(made, *latest[made.thread]);
      auto& [balance, proven] = verdicts[made.correlation];
      balance += !fits ? -1 : made.duration != 0 ? 1 : 0;
      proven    = (made.flags & is_proven) != 0;
      made.site = fits ? made.site : 0;
    }
  }
  for (joined_call& made : part.calls)
  {
    if (made.kind == call_kind::hidden_wait
        && (verdicts[made.correlation].first <= 0 || !verdicts[made.correlation].second))
    {
      made.site = 0;
    }
  }
}

} // namespace

void keep_waits_in_gaps(segment& part)
{
  if (std::none_of(part.calls.begin(), part.calls.end(), [](const call& made) {
        return is_in_gap(made.kind) || made.kind == call_kind::hold_stream;
      }))
  {
    return;
  }
  match_sleeps(part);
  match_hidden_waits(part);
  const auto is_no_wait = [](const call& made) { return is_in_gap(made.kind) && made.site == 0; };
  part.calls.erase(std::remove_if(part.calls.begin(), part.calls.end(), is_no_wait), part.calls.end());
}

} // namespace stalls
