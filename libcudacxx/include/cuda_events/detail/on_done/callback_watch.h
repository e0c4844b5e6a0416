// The watch behind on_done.

#pragma once

#include <cuda_events/detail/on_done/poller.h>
#include <cuda_events/detail/on_done/watched_event.h>

CUDA_EVENTS_BEGIN_DETAIL

// Decides the race between cancel() and the polling thread.
struct callback_claim
{
  std::mutex lock; // Held while the event is queried, so that whoever cancels may then destroy it.
  bool taken = false;
};

// The callbacks that were still pending at exit. They are neither called nor destroyed: what they refer to may be
// gone, and the driver too. This list keeps them within a leak checker's reach.
inline watch_links* abandoned_callbacks = nullptr;

CUDA_EVENTS_BEGIN_FUNCTIONS

// Owns itself once it is started.
template <class Held, class Callback>
class callback_watch final : public watch
{
public:
  callback_watch(Held event, Callback callback, std::shared_ptr<callback_claim> claim)
      : event_(std::in_place, std::move(event))
      , callback_(std::move(callback))
      , claim_(std::move(claim))
  {
    event_->begin();
  }

private:
  bool poll(std::chrono::steady_clock::time_point now) noexcept override
  {
    const std::lock_guard<std::mutex> guard{claim_->lock};
    cancelled_    = claim_->taken;
    claim_->taken = cancelled_ || event_->poll(now);
    return claim_->taken;
  }

  void finish() noexcept override
  {
    const std::unique_ptr<callback_watch> self{this};
    std::exception_ptr error = event_->end();
    event_.reset(); // First, since the callback may tell another thread that it is free to reset the device or exit.
    if (!cancelled_)
    {
      std::move(callback_)(std::move(error));
    }
  }

  void abandon() noexcept override
  {
    older = std::exchange(abandoned_callbacks, this);
  }

  std::optional<watched_event<Held>> event_;
  Callback callback_;
  std::shared_ptr<callback_claim> claim_;
  bool cancelled_ = false;
};

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
