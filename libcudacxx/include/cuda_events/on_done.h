//! @file
//! A callback for when an event finishes. It needs only C++17; `<cuda_events/sender.h>` gives the same as a sender.

#pragma once

#include <cuda_events/detail/on_done/callback_watch.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! What `on_done` returns: a way to cancel the callback. Dropping it cancels nothing. Copies refer to the same
//! callback.
class pending_callback
{
public:
  //! Refers to no callback.
  pending_callback() noexcept = default;

  //! Withdraws the callback, unless it is too late. Either way a borrowed event is not touched again, and may be
  //! destroyed. It is thread-safe, and does not wait for a callback that is running. The polling thread destroys the
  //! withdrawn callback, and an owned event, soon after.
  //! @return whether this call kept the callback from being called.
  bool cancel() const noexcept
  {
    if (claim_ == nullptr)
    {
      return false;
    }
    const std::lock_guard<std::mutex> guard{claim_->lock};
    return !std::exchange(claim_->taken, true);
  }

private:
  friend struct detail::access;

  explicit pending_callback(std::shared_ptr<detail::callback_claim> claim) noexcept
      : claim_(std::move(claim))
  {}

  std::shared_ptr<detail::callback_claim> claim_;
};

CUDA_EVENTS_BEGIN_FUNCTIONS

//! Calls `callback(std::exception_ptr)` once: with null when the event has finished, or with the error if its work
//! failed or it cannot be queried. An rvalue event is owned until then; an lvalue must live until then.
//! It must not have been recorded in a stream capture.
//!
//! The callback runs on the library's polling thread, never inside this call. It may call CUDA and must not block. If
//! it throws, `std::terminate` is called. One that is still pending when the process exits is not called. A shared
//! library that calls this stays loaded from then on.
//! @throws cuda::cuda_error if the polling thread cannot be started.
template <class Event, class Callback>
CUDA_EVENTS_PER_LIBRARY pending_callback on_done(Event&& event, Callback callback)
{
  static_assert(std::is_invocable_v<Callback, std::exception_ptr>,
                "the callback of on_done must take a std::exception_ptr, which is null unless the work failed");
  auto claim = std::make_shared<detail::callback_claim>();
  auto watch = std::make_unique<detail::callback_watch<detail::held<Event>, Callback>>(
    detail::hold(std::forward<Event>(event)), std::move(callback), claim);
  detail::start_polling(*watch);
  static_cast<void>(watch.release()); // NOLINT(bugprone-unused-return-value): the polling thread has it now.
  return detail::access::make<pending_callback>(std::move(claim));
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_NAMESPACE
