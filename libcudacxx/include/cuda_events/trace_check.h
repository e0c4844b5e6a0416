//! @file
//! Finds the waits in a trace that do nothing, and those that cost most.
//!
//! Where `check(x)` is a macro, call the function as `(cuda_events::check)(trace)`.

#pragma once

#include <cuda_events/detail/trace/findings_text.h>
#include <cuda_events/detail/trace/host_waits.h>
#include <cuda_events/recorder.h>
#include <cuda_events/trace_findings.h>

#pragma push_macro("check")
#undef check

CUDA_EVENTS_BEGIN_NAMESPACE

//! Checks the entries. It draws no conclusion from a record that is missing, since untraced calls may have made it.
[[nodiscard]] inline findings check(const std::vector<trace_entry>& entries)
{
  findings found;
  for (const trace_entry& entry : entries)
  {
    const auto* const wait = std::get_if<wait_entry>(&entry);
    if (wait != nullptr && wait->never_recorded)
    {
      found.never_recorded.push_back(*wait);
    }
  }
  found.host_waits = detail::host_wait_costs(entries);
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
  return out << detail::findings_text(found);
}

CUDA_EVENTS_END_NAMESPACE

#pragma pop_macro("check")
