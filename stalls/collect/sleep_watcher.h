// Finds when the threads that have queued host functions sleep and wake, by reading their CPU clocks from a thread of
// its own. A thread can only tell how long it has slept in all, which hides a wait that another sleep follows.

#pragma once

#include "activity.h"

#include <array>
#include <condition_variable>
#include <list>

namespace stalls
{

struct sleep_span
{
  nanoseconds start;
  nanoseconds end;
  nanoseconds lateness; // How late the watcher's own thread has lately woken.
};

struct watched_thread
{
  clockid_t clock{};
  nanoseconds read_at  = 0;
  nanoseconds cpu_time = 0;
  nanoseconds off_cpu  = 0; // Since its latest sleep ended.
  nanoseconds woke_at  = 0; // If that time has been one sleep.
  bool is_asleep       = false;
  long sleep_count     = 0; // Only the thread itself uses this.
  std::vector<sleep_span> sleeps;
};

// It must never be destroyed.
class sleep_watcher
{
public:
  explicit sleep_watcher(const activity& gpu)
      : gpu_(gpu)
  {}

  // The calling thread has queued a host function. `thread` is null the first time, and valid until the thread ends.
  void watch(watched_thread*& thread);

  // The calling thread's sleeps since it last called either function.
  std::vector<sleep_span> take(watched_thread& thread);

private:
  void sample();
  bool read(watched_thread& thread) const;
  void end_sleep(watched_thread& thread) const;
  void note_lateness(nanoseconds lateness, nanoseconds now);

  const activity& gpu_;
  std::mutex mutex_;
  std::condition_variable queued_;
  std::list<watched_thread> threads_;
  nanoseconds latest_hold_ = 0;
  std::array<std::pair<nanoseconds, nanoseconds>, 3> worst_wakes_{}; // In the last while: how late, and when.
  bool has_started_ = false;
};

} // namespace stalls
