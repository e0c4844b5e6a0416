// A segment as slices for a trace viewer, with the GPU's idle gaps and their causes.

#pragma once

#include "replay.h"

namespace stalls
{

enum class slice_kind : number
{
  work, // On a stream. `detail` is its work_kind, and `subject` a kernel's name or else its bytes.
  wait, // On a thread. `detail` is its wait_kind, and `subject` its place.
  idle, // On a device. `subject` is the place of the wait that caused it, with its wait_kind, or else `none`.
  unsteady_idle,
  steady
};

struct slice
{
  slice_kind kind;
  number track;
  nanoseconds start;
  nanoseconds duration;
  number detail  = 0;
  number subject = none;
};

// The latest run of `replay` must have been without any wait. A gap that remains there is not a wait's.
void add_slices(const segment& part,
                const std::vector<wait>& waits,
                const std::vector<stretch>& steady,
                const replayer& replay,
                std::vector<slice>& slices);

// How long no work of the segment was running within the spans.
nanoseconds idle_time(const segment& part, const std::vector<std::pair<nanoseconds, nanoseconds>>& spans);

// How long the steady kernels were kept from starting by nothing in the segment. Another process's turn does that.
nanoseconds held_back_time(const segment& part, const plan& graph, const std::vector<stretch>& steady);

} // namespace stalls
