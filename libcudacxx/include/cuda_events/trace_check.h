//! @file
//! Finds the waits in a trace that do nothing, and those that cost most.

#pragma once

#include <cuda_events/detail/trace/record_index.h>
#include <cuda_events/recorder.h>

#include <algorithm>

CUDA_EVENTS_BEGIN_NAMESPACE

//! The host's waits for one thing, summed over all threads.
struct host_wait_cost
{
  std::string subject{}; //!< The label of the records waited for; without one, their stream or the kind of event.
  std::size_t count = 0; //!< How many waits there were.
  ::cuda::std::chrono::nanoseconds total{}; //!< Their time. That of a `sync_any` counts for the winner.
  ::cuda::std::chrono::nanoseconds longest{}; //!< The longest one's.
};

//! What `check` found.
struct findings
{
  //! Waits that did nothing, because their event had certainly never been recorded. A `kokkos::Event` knows that,
  //! and so does a `basic_event` or `polled_event` until its handle is first handed out.
  std::vector<wait_entry> never_recorded{};
  //! What threads were blocked for, the most costly first.
  std::vector<host_wait_cost> host_waits{};
  //! How many entries the recorder had dropped, which went unchecked.
  std::size_t dropped = 0;

  //! Whether no wait was for an event never recorded. Host waits are costs, not faults.
  [[nodiscard]] bool ok() const noexcept
  {
    return never_recorded.empty();
  }
};

namespace detail
{
inline std::string subject_of_wait(const wait_entry& wait, const record_index& records)
{
  const std::optional<std::size_t> record = records.position_of(wait);
  if (!record)
  {
    return unbound_subject(wait);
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

// Prints the first few items, a line each.
template <class Item, class Line>
std::string list_text(const std::vector<Item>& items, Line line)
{
  constexpr std::size_t most = 10;
  std::string text;
  for (std::size_t index = 0; index < std::min(items.size(), most); ++index)
  {
    text.append("  ").append(line(items[index])).append("\n");
  }
  return items.size() > most ? text + "  and " + std::to_string(items.size() - most) + " more\n" : text;
}
} // namespace detail

//! Checks the entries. It draws no conclusion from a record that is missing, since untraced calls may have made it.
[[nodiscard]] inline findings check(const std::vector<trace_entry>& entries)
{
  findings found;
  const detail::record_index records{entries};
  std::unordered_map<std::string, std::size_t> positions;
  std::unordered_map<int, host_time> counted_until; // For each thread.
  for (const trace_entry& entry : entries)
  {
    const auto* const wait = std::get_if<wait_entry>(&entry);
    if (wait != nullptr && wait->never_recorded)
    {
      found.never_recorded.push_back(*wait);
    }
  }
  for (const wait_entry* wait : detail::blocking_waits(entries))
  {
    const auto [position, is_new] = positions.try_emplace(detail::subject_of_wait(*wait, records), positions.size());
    if (is_new)
    {
      found.host_waits.push_back({position->first});
    }
    host_time& until      = counted_until[wait->thread];
    const host_time begin = std::max(wait->time, until);
    until                 = std::max(wait->end, begin);
    const detail::nanoseconds time{std::chrono::nanoseconds{until - begin}.count()};
    host_wait_cost& cost = found.host_waits[position->second];
    ++cost.count;
    cost.total += time;
    cost.longest = std::max(cost.longest, time);
  }
  std::sort(found.host_waits.begin(), found.host_waits.end(), [](const auto& left, const auto& right) {
    return std::tie(right.total, left.subject) < std::tie(left.total, right.subject);
  });
  return found;
}

//! Checks all that `trace` holds now.
[[nodiscard]] inline findings check(const recorder& trace)
{
  findings found = check(trace.entries());
  found.dropped  = trace.dropped();
  return found;
}

//! Prints the findings for people, the first ten of each kind.
inline std::ostream& operator<<(std::ostream& out, const findings& found)
{
  std::string text =
    "Waits known to be for an event never recorded: " + std::to_string(found.never_recorded.size()) + '\n';
  text += detail::list_text(found.never_recorded, [](const wait_entry& wait) {
    return detail::thread_name(wait.thread) + ": " + detail::describe(wait);
  });
  text += found.host_waits.empty() ? "Host waits: none\n" : "Host waits, the most costly first:\n";
  text += detail::list_text(found.host_waits, [](const host_wait_cost& cost) {
    return detail::pad_left(detail::duration_text(cost.total), 8) + " for " + detail::json_string(cost.subject) + " ("
         + std::to_string(cost.count)
         + (cost.count == 1 ? " wait)" : " waits, at most " + detail::duration_text(cost.longest) + ')');
  });
  if (found.dropped != 0)
  {
    text += "Entries dropped, and so not checked: " + std::to_string(found.dropped) + '\n';
  }
  return out << text;
}

CUDA_EVENTS_END_NAMESPACE
