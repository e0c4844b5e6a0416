//! @file
//! What `check` finds in a trace.

#pragma once

#include <cuda_events/trace_entry.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! The host's waits for one thing, summed over all threads.
struct host_wait_cost
{
  //! The label of the records waited for; without one, their stream or the kind of event. For fences, `fence: ` and
  //! their label.
  std::string subject{};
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

CUDA_EVENTS_END_NAMESPACE
