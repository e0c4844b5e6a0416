// Host waits with a deadline. The driver has none, so they poll: a short spin for latency, then sleeps to spare the
// core.

#pragma once

#include <cuda_events/detail/driver/time_span.h>
#include <cuda_events/detail/sync/traced.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <thread>
#include <tuple>
#include <vector>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr time_span spin_time      = std::chrono::microseconds{200};
inline constexpr time_span shortest_sleep = std::chrono::microseconds{25};
inline constexpr time_span longest_sleep  = std::chrono::milliseconds{1};
inline constexpr time_span no_timeout{std::numeric_limits<long double>::infinity()};

// Sleeps grow with the wait, and add at most a 512th to it.
inline time_span sleep_after(time_span waited) noexcept
{
  return std::clamp(waited / 512, shortest_sleep, longest_sleep);
}

// A limit gives the time left, from the time waited.
template <class Duration>
auto limit_for(const Duration& timeout) noexcept
{
  return [total = to_span(timeout)](time_span waited) { return total - waited; };
}

template <class TimePoint>
auto limit_until(const TimePoint& deadline) noexcept
{
  return [end = to_span(deadline.time_since_epoch())](time_span /*waited*/) {
    return end - to_span(TimePoint::clock::now().time_since_epoch());
  };
}

// Polls `done` until it holds or the time is up, at least once. `find_failure` throws if work has failed, and may
// cost more.
template <class Limit, class Done, class FindFailure>
bool poll_within(Limit limit, Done done, FindFailure find_failure)
{
  const auto begin = std::chrono::steady_clock::now();
  while (!done())
  {
    const time_span waited = std::chrono::steady_clock::now() - begin;
    const time_span left   = limit(waited);
    if (!(left.count() > 0)) // Also if it is not a number.
    {
      find_failure();
      return done();
    }
    if (waited > spin_time)
    {
      find_failure();
      const time_span pause = std::min(left, sleep_after(waited));
      std::this_thread::sleep_for(std::chrono::duration_cast<std::chrono::nanoseconds>(pause));
    }
  }
  return true;
}

CUDA_EVENTS_BEGIN_FUNCTIONS

template <class Event, class Limit>
bool sync_within(const Event& event, Limit limit)
{
  const std::uint64_t signal_count = signal_count_of(event);
  return traced_host_wait(event, [&] {
    return poll_within(limit, [&] { return has_been_done(event, signal_count); }, [&] { check_failure(event); });
  });
}

template <class Range, class Visit>
void for_each_event(const Range& events, Visit visit)
{
  for (const auto& event : events)
  {
    visit(event);
  }
}

template <class... Events, class Visit>
void for_each_event(const std::tuple<Events...>& events, Visit visit)
{
  std::apply([&](const auto&... each) { (visit(each), ...); }, events);
}

template <class Range, class Limit>
std::optional<std::size_t> sync_any_within(const Range& events, Limit limit)
{
  trace_sink* const sink = active_sink();
  std::vector<wait_note> notes;
  if (CUDA_EVENTS_UNLIKELY(sink != nullptr))
  {
    for_each_event(events, [&](const auto& event) { notes.push_back(begin_wait(*sink, event)); });
  }
  std::vector<std::uint64_t> signal_counts; // Stays empty, and so allocates nothing, while no event has any.
  std::size_t count = 0;
  for_each_event(events, [&](const auto& event) {
    if (const std::uint64_t so_far = signal_count_of(event); so_far != 0)
    {
      signal_counts.resize(count);
      signal_counts.push_back(so_far);
    }
    ++count;
  });
  std::optional<std::size_t> first;
  const auto is_over = [&] {
    std::size_t seen = 0;
    for_each_event(events, [&](const auto& event) {
      if (!first && has_been_done(event, seen < signal_counts.size() ? signal_counts[seen] : 0))
      {
        first = seen;
      }
      ++seen;
    });
    return first || count == 0;
  };
  poll_within(limit, is_over, [&] { for_each_event(events, [](const auto& event) { check_failure(event); }); });
  for (std::size_t index = 0; sink != nullptr && index < notes.size(); ++index)
  {
    notes[index].completed = first == index;
    sink->waited(notes[index]);
  }
  return first;
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
