//! @file
//! Prints the entries of a trace.

#pragma once

#include <cuda_events/detail/trace/describe.h>

#include <ostream>

CUDA_EVENTS_BEGIN_NAMESPACE

//! Prints an entry as one line for people, without the newline, such as `record 3 "upload" on stream 1 of device 0`.
template <class Entry, std::enable_if_t<detail::is_entry<Entry> || std::is_same_v<Entry, trace_entry>, int> = 0>
std::ostream& operator<<(std::ostream& out, const Entry& entry)
{
  if constexpr (detail::is_entry<Entry>)
  {
    return out << detail::describe(entry);
  }
  else
  {
    return out << detail::describe_any(entry);
  }
}

CUDA_EVENTS_END_NAMESPACE
