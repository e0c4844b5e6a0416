//! @file
//! The results of `measure`, `compare` and `rank` as text for people, and as JSON. No locale or stream flag changes
//! either.

#pragma once

#include <cuda_events/detail/measure/json.h>
#include <cuda_events/detail/measure/report.h>
#include <cuda_events/detail/text/write.h>

#include <ostream>

CUDA_EVENTS_BEGIN_NAMESPACE
CUDA_EVENTS_BEGIN_FUNCTIONS

//! Prints the median with its interval, the spread, throughput, a histogram and any warnings.
inline std::ostream& operator<<(std::ostream& out, const measurement& result)
{
  return detail::write_text(out, detail::report(result));
}

//! Prints the verdict, the speed-up with its interval, both medians and any warnings.
inline std::ostream& operator<<(std::ostream& out, const comparison& result)
{
  return detail::write_text(out, detail::report(result));
}

//! Prints a table of the variants in order, and any warnings.
inline std::ostream& operator<<(std::ostream& out, const ranking& result)
{
  return detail::write_text(out, detail::report(result));
}

//! Prints the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, clock_state clocks)
{
  return out << detail::name_of(clocks);
}

//! Prints the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, stop_reason reason)
{
  return out << detail::name_of(reason);
}

//! Prints the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, measure_warning warning)
{
  return out << detail::name_of(warning);
}

//! Prints the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, verdict said)
{
  return out << detail::name_of(said);
}

//! Writes one line of JSON, with a version number and every sample.
inline void write_json(std::ostream& out, const measurement& result)
{
  detail::write_text(out, detail::result_json(result) + '\n');
}

//! Writes one line of JSON, with a version number and both measurements.
inline void write_json(std::ostream& out, const comparison& result)
{
  detail::write_text(out, detail::result_json(result) + '\n');
}

//! Writes one line of JSON, with a version number and every variant's measurement.
inline void write_json(std::ostream& out, const ranking& result)
{
  detail::write_text(out, detail::result_json(result) + '\n');
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_NAMESPACE
