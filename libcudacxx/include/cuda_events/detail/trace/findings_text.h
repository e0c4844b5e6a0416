// The findings of `check` as text for people.

#pragma once

#include <cuda_events/detail/trace/describe.h>
#include <cuda_events/trace_findings.h>

#include <algorithm>

CUDA_EVENTS_BEGIN_DETAIL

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

inline std::string findings_text(const findings& found)
{
  std::string text =
    "Waits known to be for an event never recorded: " + std::to_string(found.never_recorded.size()) + '\n';
  text += list_text(found.never_recorded,
                    [](const wait_entry& wait) { return thread_name(wait.thread) + ": " + describe(wait); });
  text += found.host_waits.empty() ? "Host waits: none\n" : "Host waits, the most costly first:\n";
  text += list_text(found.host_waits, [](const host_wait_cost& cost) {
    return pad_left(duration_text(cost.total), 8) + " for " + json_string(cost.subject) + " ("
         + std::to_string(cost.count)
         + (cost.count == 1 ? " wait)" : " waits, at most " + duration_text(cost.longest) + ')');
  });
  if (found.dropped != 0)
  {
    text += "Entries dropped, and so not checked: " + std::to_string(found.dropped) + '\n';
  }
  return text;
}

CUDA_EVENTS_END_DETAIL
