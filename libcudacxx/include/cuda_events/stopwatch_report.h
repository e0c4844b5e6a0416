//! @file
//! Prints what a `stopwatch` has measured, or writes it as JSON.

#pragma once

#include <cuda_events/detail/stopwatch/report_text.h>
#include <cuda_events/detail/text/write.h>
#include <cuda_events/stopwatch_statistics.h>

#include <ostream>

CUDA_EVENTS_BEGIN_NAMESPACE
CUDA_EVENTS_BEGIN_FUNCTIONS

//! Prints a table for people, and a line for each count that is not zero.
inline std::ostream& operator<<(std::ostream& out, const stopwatch_report& report)
{
  return out << detail::report_table(report);
}

//! Writes the report as one JSON object with a `version`, and times in whole nanoseconds.
inline void write_json(std::ostream& out, const stopwatch_report& report)
{
  detail::write_text(out, detail::report_json(report));
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_NAMESPACE
