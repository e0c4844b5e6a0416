#include "sleep_watcher.h"

#include "../../common/start_thread.h"
#include "clocks.h"

#include <algorithm>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <utility>

namespace stalls
{
namespace
{

constexpr nanoseconds shortest_interval = 50'000;

// How often the thread has given up its CPU, rather than lost it to another.
long sleep_count()
{
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

} // namespace

void sleep_watcher::watch(watched_thread*& thread)
{
  {
    const std::lock_guard lock{mutex_};
    if (thread == nullptr)
    {
      thread = &threads_.emplace_back();
      pthread_getcpuclockid(pthread_self(), &thread->clock);
    }
    if (!std::exchange(has_started_, true))
    {
      common::start_thread([this] { sample(); });
    }
    const nanoseconds now = gpu_.now();
    if (now - std::exchange(latest_hold_, now) > 2 * sleep_resolution * shortest_interval)
    {
      queued_.notify_one();
    }
  }
  take(*thread);
}

std::vector<sleep_span> sleep_watcher::take(watched_thread& thread)
{
  const long count     = sleep_count();
  const bool has_slept = std::exchange(thread.sleep_count, count) != count;
  const std::lock_guard lock{mutex_};
  read(thread);
  end_sleep(thread);
  std::vector<sleep_span> sleeps = std::exchange(thread.sleeps, {});
  sleeps.resize(has_slept ? sleeps.size() : 0);
  return sleeps;
}

// Returns whether the thread is alive.
bool sleep_watcher::read(watched_thread& thread) const
{
  constexpr nanoseconds jitter = 5000; // Between the readings of the two clocks.
  const nanoseconds cpu_time   = read_clock(thread.clock);
  const nanoseconds now        = gpu_.now();
  const nanoseconds running    = cpu_time - std::exchange(thread.cpu_time, cpu_time);
  const nanoseconds off_cpu    = now - std::exchange(thread.read_at, now) - running;
  if (off_cpu > jitter)
  {
    thread.off_cpu += off_cpu;
    thread.woke_at = now - running;
  }
  if (std::exchange(thread.is_asleep, running == 0) && running != 0)
  {
    end_sleep(thread);
  }
  return cpu_time >= 0;
}

void sleep_watcher::end_sleep(watched_thread& thread) const
{
  constexpr std::size_t most_sleeps = 4096; // Between two calls.
  const nanoseconds length          = std::exchange(thread.off_cpu, 0);
  if (length >= shortest_wait && thread.sleeps.size() < most_sleeps)
  {
    thread.sleeps.push_back(
      {thread.woke_at - length, thread.woke_at, std::min_element(worst_wakes_.begin(), worst_wakes_.end())->first});
  }
}

// It takes several late wakes to show a busy host.
void sleep_watcher::note_lateness(nanoseconds lateness, nanoseconds now)
{
  constexpr nanoseconds memory = 100'000'000;
  for (auto& [late, time] : worst_wakes_)
  {
    late = now - time < memory ? late : 0;
  }
  auto& least = *std::min_element(worst_wakes_.begin(), worst_wakes_.end());
  least       = std::max(least, {lateness, now});
}

void sleep_watcher::sample()
{
  prctl(PR_SET_TIMERSLACK, 1);
  std::unique_lock lock{mutex_};
  for (;;)
  {
    const nanoseconds before   = gpu_.now();
    const nanoseconds interval = std::max(shortest_interval, (before - latest_hold_) / sleep_resolution);
    queued_.wait_for(lock, std::chrono::nanoseconds{interval});
    const nanoseconds now = gpu_.now();
    note_lateness(now - before - interval, now);
    threads_.remove_if([&](watched_thread& each) { return !read(each); });
  }
}

} // namespace stalls
