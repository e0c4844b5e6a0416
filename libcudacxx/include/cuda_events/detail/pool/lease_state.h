// An event that goes back to its shelf.

#pragma once

#include <cuda_events/detail/pool/deferred_events.h>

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
      : loan(std::exchange(other.shelf_, nullptr), std::exchange(other.event_, nullptr))
  {}

  loan& operator=(loan&& other) noexcept
  {
    loan taken{std::move(other)};
    std::swap(shelf_, taken.shelf_);
    std::swap(event_, taken.event_);
    return *this;
  }

  ~loan()
  {
    if (shelf_ != nullptr)
    {
      CUDA_EVENTS_UNLIKELY(shelf_->private_to()) ? captured_events::end(*shelf_, event_) : shelf_->leave(event_);
    }
  }

  [[nodiscard]] cudaEvent_t get() const noexcept
  {
    return event_;
  }

  // For a stream that may be capturing.
  CUDA_EVENTS_ABI void record(cudaStream_t stream) const
  {
    checked(event_, recording_event);
    if (CUDA_EVENTS_UNLIKELY(is_capturing(stream, recording_event)))
    {
      shelf_ = captured_events::adopt(*shelf_);
    }
    record_event(event_, stream);
  }

private:
  loan(shelf* from, cudaEvent_t event) noexcept
      : shelf_(from)
      , event_(event)
  {}

  mutable shelf* shelf_ = nullptr;
  cudaEvent_t event_    = nullptr;
};

CUDA_EVENTS_END_DETAIL
