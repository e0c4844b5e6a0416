//! @file
//! Events as P2300 senders, on stdexec or on CCCL's `cuda::experimental::execution`.
//!
//! The header takes stdexec if that is on the include path and the compiler is not nvcc, and CCCL's otherwise. To
//! choose, define `CUDA_EVENTS_USE_STDEXEC` as 1 or 0. Translation units may choose differently.

#pragma once

#include <cuda_events/detail/sender/event_sender.h>

CUDA_EVENTS_BEGIN_NAMESPACE
CUDA_EVENTS_BEGIN_SENDERS

//! A sender that completes with no values when the event has finished; with a `std::exception_ptr` if its work failed
//! or it cannot be queried; and stopped if that is requested first. Stopping does not stop the GPU's work. An rvalue
//! event is owned, by all copies of the sender; an lvalue must live until it completes. One that is pending at exit
//! never completes.
//!
//! It completes on the library's polling thread, where a continuation may call CUDA and must not block: leave with
//! `continues_on`. A shared library that calls this stays loaded from then on.
template <class Event>
[[nodiscard]] CUDA_EVENTS_PER_LIBRARY auto when_done(Event&& event)
{
  detail::keep_loaded_after_unlock();
  return detail::sender_of(detail::hold(std::forward<Event>(event)));
}

CUDA_EVENTS_END_SENDERS
CUDA_EVENTS_END_NAMESPACE
