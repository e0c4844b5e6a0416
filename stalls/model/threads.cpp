#include "threads.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace stalls
{
namespace
{

constexpr position most_examined = 64; // Calls.

// When another thread woke for a download, soon after `ready` and during the sleep. Otherwise the sleep's end.
nanoseconds relay_time(const segment& part, std::size_t sleep_at, nanoseconds ready)
{
  const call& sleep = part.calls[sleep_at];
  std::unordered_map<number, nanoseconds> wakings; // By thread.
  for (std::size_t at = sleep_at + 1;
       at < part.calls.size() && part.calls[at].start < std::min(sleep.end(), ready + slowest_wake);
       ++at)
  {
    const joined_call& made = part.calls[at];
    if ((made.flags & after_sleep) != 0 && made.start >= ready)
    {
      wakings[made.thread] = made.start;
    }
    if (const auto woken = wakings.find(made.thread);
        woken != wakings.end() && made.has_work() && is_download(part.works[made.first_work].kind))
    {
      return woken->second;
    }
  }
  return sleep.end();
}

} // namespace

void end_sleeps_at_downloads(segment& part)
{
  std::unordered_map<number, nanoseconds> work_ends; // By thread.
  for (std::size_t at = 0; at < part.calls.size(); ++at)
  {
    joined_call& made = part.calls[at];
    if (made.has_work())
    {
      work_ends[made.thread] = part.works[made.end_work - 1].end();
    }
    else if (made.kind == call_kind::sleep_after_hold)
    {
      made.duration = relay_time(part, at, std::max(work_ends[made.thread], made.start)) - made.start;
    }
  }
}

host_threads::host_threads(const segment& part)
    : calls_(part.calls)
    , previous_(calls_.size(), none)
    , next_(calls_.size(), none)
{
  std::unordered_map<number, position> latest;
  for (position at = 0; at != static_cast<position>(calls_.size()); ++at)
  {
    previous_[at] = std::exchange(latest.try_emplace(calls_[at].thread, none).first->second, at);
    if (previous_[at] != none)
    {
      next_[previous_[at]] = at;
    }
    if (calls_[at].has_work())
    {
      working_.insert(calls_[at].thread);
    }
  }
}

// Whether the call's thread pauses after it about as long as it has several times `since`. A thread that hands over
// stops for longer.
bool host_threads::carries_on(position call, nanoseconds since) const
{
  if (next_[call] == none)
  {
    return false;
  }
  const nanoseconds pause = calls_[next_[call]].start - calls_[call].end();
  int similar             = 0;
  for (position count = 0; count < most_examined && previous_[call] != none && calls_[previous_[call]].end() > since;
       ++count, call = previous_[call])
  {
    similar += 2 * (calls_[call].start - calls_[previous_[call]].end()) > pause ? 1 : 0;
  }
  return similar >= 2;
}

position host_threads::waker(position call) const
{
  const joined_call& woken = calls_[call];
  if ((woken.flags & after_sleep) == 0 || previous_[call] == none)
  {
    return none;
  }
  const nanoseconds since = calls_[previous_[call]].end();
  position found          = none;
  for (position other = call - 1; other > std::max(call - (4 * most_examined), none); --other)
  {
    const nanoseconds end = calls_[other].end();
    const bool is_latest  = next_[other] == none || calls_[next_[other]].end() > woken.start;
    if (is_latest && end > (found != none ? calls_[found].end() : since) && end <= woken.start
        && !carries_on(other, since))
    {
      found = other;
    }
  }
  return found;
}

} // namespace stalls
