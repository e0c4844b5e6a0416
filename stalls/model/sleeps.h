// Which sleeps are waits for a host function. The collector records every sleep of a thread that has queued one.

#pragma once

#include "segments.h"

#include <map>
#include <unordered_map>

namespace stalls
{

constexpr nanoseconds slow_wake = 400'000; // From the end of work, through its host function, to a sleeper.

class sleep_matcher
{
public:
  // Takes the segments in order. A sleep that is a wait gets the site of its host function, and the two get an event
  // that stands for that function's end. Any other sleep has no site.
  void match(segment& part);

private:
  // A thread's time from one host function to its next.
  struct interval
  {
    number site        = 0;
    number event       = 0;
    int sleeps         = 0;
    nanoseconds first  = 0; // The length of its first sleep,
    nanoseconds waited = 0; // and of the one that ended with the work.
    call* gap          = nullptr; // The collector's record of its first gap.
  };

  // A sleep with a time of its own may end with the work by chance. The collector's delays show that.
  struct evidence
  {
    number intervals = 0;
    number waits     = 0;
    int delays       = 0; // Those that followed a wait.
    int unchanged    = 0; // The sleep came all the same, as one of a fixed length does.
    int caught_up    = 0; // The next one was left out too, as one for a deadline is.
    bool was_delayed = false;
    interval latest;

    void add(const interval& ended);
    [[nodiscard]] bool refutes_wait() const;
  };

  struct sleeper
  {
    std::map<nanoseconds, const call*> holds; // Those that have not woken it, by when their streams reach them.
    interval current;
    call_kind latest{};
    const call* long_sleep = nullptr; // The first of the latest run of sleeps that timed out.
  };

  static void match_sleep(segment& part, std::size_t at, sleeper& thread);

  std::unordered_map<number, evidence> sites_;
};

} // namespace stalls
