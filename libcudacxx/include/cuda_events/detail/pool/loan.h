// An event that goes back to its shelf.

#pragma once

#include <cuda_events/detail/pool/shelf.h>

CUDA_EVENTS_BEGIN_DETAIL

class loan
{
public:
  constexpr loan() noexcept = default;

  // Delegating makes the object whole first, so that a failed creation still leaves the shelf.
  CUDA_EVENTS_ABI explicit loan(shelf& from)
      : loan(&from, from.enter())
  {
    if (CUDA_EVENTS_UNLIKELY(event_ == nullptr))
    {
      event_ = from.create();
    }
  }

  loan(loan&& other) noexcept
      : shelf_(std::exchange(other.shelf_, nullptr))
      , event_(std::exchange(other.event_, nullptr))
      , captured_(other.captured_)
  {}

  loan& operator=(loan&& other) noexcept
  {
    loan taken{std::move(other)};
    std::swap(shelf_, taken.shelf_);
    std::swap(event_, taken.event_);
    std::swap(captured_, taken.captured_);
    return *this;
  }

  ~loan()
  {
    if (shelf_ != nullptr)
    {
      CUDA_EVENTS_UNLIKELY(captured_) ? shelf_->leave_without(event_) : shelf_->leave(event_);
    }
  }

  [[nodiscard]] cudaEvent_t get() const noexcept
  {
    return event_;
  }

  // An event recorded in a capture stays linked to it. Recording it again or destroying it changes that capture without
  // a lock, and so can crash the driver if another thread does it while the capture is open. Nothing tells us when the
  // capture ends, so such an event never goes back to where other threads can reach it.
  CUDA_EVENTS_ABI void record(cudaStream_t stream) const
  {
    if (CUDA_EVENTS_UNLIKELY(is_capturing(stream, recording_event)))
    {
      captured_ = event_ != nullptr;
    }
    record_event(event_, stream);
  }

private:
  loan(shelf* from, cudaEvent_t event) noexcept
      : shelf_(from)
      , event_(event)
  {}

  shelf* shelf_          = nullptr;
  cudaEvent_t event_     = nullptr;
  mutable bool captured_ = false;
};

CUDA_EVENTS_END_DETAIL
