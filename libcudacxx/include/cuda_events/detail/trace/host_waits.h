// Sums up how long threads were blocked, by what they waited for.

#pragma once

#include <cuda_events/detail/driver/nanoseconds.h>
#include <cuda_events/detail/trace/record_index.h>
#include <cuda_events/trace_findings.h>

#include <algorithm>

CUDA_EVENTS_BEGIN_DETAIL

inline std::string subject_of_wait(const wait_entry& wait, const record_index& records)
{
  const std::optional<std::size_t> record = records.position_of(wait);
  if (!record)
  {
    return is_fence(wait) ? fence_title(wait) : unbound_subject(wait);
  }
  const std::string label = records.label_of(wait);
  return !label.empty() ? label : records.visit(*record, [](const auto& entry) { return stream_name(entry); });
}

// The waits that blocked a thread, thread by thread. Of several at once, the one that completed comes first.
inline std::vector<const wait_entry*> blocking_waits(const std::vector<trace_entry>& entries)
{
  std::vector<const wait_entry*> waits;
  for (const trace_entry& entry : entries)
  {
    const auto* const wait = std::get_if<wait_entry>(&entry);
    if (wait != nullptr && !wait->asynchronous && (wait->on_host() || wait->end > wait->time))
    {
      waits.push_back(wait);
    }
  }
  // No stable algorithms: in libstdc++ 12 they draw a deprecation warning from clang++ in C++20.
  std::sort(waits.begin(), waits.end(), [](auto* left, auto* right) {
    return std::tie(left->thread, left) < std::tie(right->thread, right);
  });
  for (auto first = waits.begin(); first != waits.end();)
  {
    const auto last = std::find_if(first + 1, waits.end(), [&](const wait_entry* wait) {
      return wait->thread != (*first)->thread || wait->time >= (*first)->end;
    });
    std::sort(first, last, [](auto* left, auto* right) {
      return std::tie(right->completed, left) < std::tie(left->completed, right);
    });
    first = last;
  }
  return waits;
}

// The most costly first.
inline std::vector<host_wait_cost> host_wait_costs(const std::vector<trace_entry>& entries)
{
  std::vector<host_wait_cost> costs;
  const record_index records{entries};
  std::unordered_map<std::string, std::size_t> positions;
  std::unordered_map<int, host_time> counted_until; // For each thread.
  for (const wait_entry* wait : blocking_waits(entries))
  {
    const auto [position, is_new] = positions.try_emplace(subject_of_wait(*wait, records), positions.size());
    if (is_new)
    {
      costs.push_back({position->first});
    }
    host_time& until      = counted_until[wait->thread];
    const host_time begin = std::max(wait->time, until);
    until                 = std::max(wait->end, begin);
    const nanoseconds time{std::chrono::nanoseconds{until - begin}.count()};
    host_wait_cost& cost = costs[position->second];
    ++cost.count;
    cost.total += time;
    cost.longest = std::max(cost.longest, time);
  }
  std::sort(costs.begin(), costs.end(), [](const auto& left, const auto& right) {
    return std::tie(right.total, left.subject) < std::tie(left.total, right.subject);
  });
  return costs;
}

CUDA_EVENTS_END_DETAIL
