#include "threads.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace stalls
{
namespace
{

constexpr position most_examined = 64; // Calls.

} // namespace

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
  if (next_[call] == none || calls_[call].kind == call_kind::sleep || calls_[next_[call]].kind == call_kind::sleep)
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
    if ((woken.flags & serves_sleeper) != 0 && calls_[other].kind == call_kind::sleep && end > woken.start)
    {
      return other;
    }
    const bool is_latest = next_[other] == none || calls_[next_[other]].end() > woken.start;
    if (is_latest && end > (found != none ? calls_[found].end() : since) && end <= woken.start
        && !carries_on(other, since))
    {
      found = other;
    }
  }
  return found;
}

} // namespace stalls
