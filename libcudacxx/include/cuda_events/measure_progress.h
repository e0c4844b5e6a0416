//! @file
//! Progress reports of `measure`, `compare` and `rank`.

#pragma once

#include <cuda_events/detail/text/units.h>

#include <cuda/std/chrono>

#include <cstdio>
#include <string>

#include <unistd.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! Where a run stands.
struct measure_progress
{
  std::size_t samples; //!< Taken so far; for `compare`, pairs; for `rank`, rounds. It is 0 while the clock settles.
  ::cuda::std::chrono::nanoseconds elapsed; //!< Host time since sampling began.
  ::cuda::std::chrono::nanoseconds median; //!< So far; for `compare`, the baseline's; for `rank`, the leader's.
  double noise; //!< What `measure_options::target_noise` limits, so far.
  bool done; //!< True in the last call of a run.
};

//! A progress callback that keeps one line of `stderr` up to date once a run has taken half a second, and clears it at
//! the end. Where `stderr` is no terminal it prints nothing.
inline void terminal_progress(const measure_progress& progress)
{
  if (progress.elapsed < ::cuda::std::chrono::milliseconds{500} || ::isatty(STDERR_FILENO) == 0)
  {
    return;
  }
  std::string line = "\r\x1b[K";
  if (!progress.done)
  {
    line += "measuring: " + std::to_string(progress.samples) + " samples in " + detail::duration_text(progress.elapsed)
          + ", median " + detail::duration_text(progress.median) + " +/- " + detail::fixed(100 * progress.noise, 2)
          + "%";
  }
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

CUDA_EVENTS_END_NAMESPACE
