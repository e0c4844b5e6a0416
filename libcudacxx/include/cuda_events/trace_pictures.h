//! @file
//! A trace as a timeline, and as a diagram.
//!
//! The output is UTF-8 and the same in every locale. Labels stay text, with U+FFFD for bytes that are not UTF-8. Errors
//! in writing show in the state of the output stream, as with `<<`.

#pragma once

#include <cuda_events/detail/trace/chrome_writer.h>
#include <cuda_events/detail/trace/dot_writer.h>
#include <cuda_events/recorder.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! Writes a timeline in Chrome's trace format, which Perfetto opens: a track for each stream and host thread, regions
//! at their GPU times, host waits as slices, and an arrow from each record to its waits.
inline void write_chrome_trace(std::ostream& out, const std::vector<trace_entry>& entries)
{
  detail::chrome_writer{out, entries}.write(0);
}

//! The same for all that `trace` holds now. It does not wait for the GPU.
inline void write_chrome_trace(std::ostream& out, const recorder& trace)
{
  detail::chrome_writer{out, trace.entries()}.write(trace.dropped());
}

//! Writes a diagram for Graphviz: a node for each stream and each thread that waits, an edge from a record's stream to
//! whoever waits for it, one for each label and with a count, and each graph in a box.
inline void write_dot(std::ostream& out, const std::vector<trace_entry>& entries)
{
  detail::dot_writer{entries}.write(out, 0);
}

//! The same for all that `trace` holds now.
inline void write_dot(std::ostream& out, const recorder& trace)
{
  detail::dot_writer{trace.entries()}.write(out, trace.dropped());
}

CUDA_EVENTS_END_NAMESPACE
