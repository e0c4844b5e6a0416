// An event that goes back to its free list.

#pragma once

#include <cuda_events/detail/pool/deferred_events.h>
#include <cuda_events/detail/pool/free_list.h>

CUDA_EVENTS_BEGIN_DETAIL

class lease_state
{
public:
  constexpr lease_state() noexcept = default;

  // Delegating makes the object whole first, so that a failed creation still drops the reference to the list.
  CUDA_EVENTS_ABI explicit lease_state(free_list& list)
      : lease_state(&list, list.acquire(), 0)
  {
    if (CUDA_EVENTS_UNLIKELY(event_ == nullptr))
    {
      event_ = list.create();
    }
  }

  lease_state(lease_state&& other) noexcept
      : lease_state(std::exchange(other.list_, nullptr), std::exchange(other.event_, nullptr), other.captured_by_)
  {}

  lease_state& operator=(lease_state&& other) noexcept
  {
    lease_state taken{std::move(other)};
    std::swap(list_, taken.list_);
    std::swap(event_, taken.event_);
    std::swap(captured_by_, taken.captured_by_);
    return *this;
  }

  ~lease_state()
  {
    if (list_ != nullptr)
    {
      if (CUDA_EVENTS_UNLIKELY(captured_by_ != 0))
      {
        deferred_events::destroy(list_->ctx(), detach(), captured_by_);
      }
      list_->release(event_);
    }
  }

  [[nodiscard]] cudaEvent_t get() const noexcept
  {
    return event_;
  }

  // Gives up the event, which the pool will not get back.
  cudaEvent_t detach() noexcept
  {
    return std::exchange(event_, nullptr);
  }

  // For a stream that may be capturing.
  CUDA_EVENTS_ABI void record(cudaStream_t stream) const
  {
    checked(event_, recording_event);
    if (CUDA_EVENTS_UNLIKELY(is_capturing(stream, recording_event)))
    {
      deferred_events::collect_own_and_orphaned();
      captured_by_ = current_thread_id();
    }
    record_event(event_, stream);
  }

private:
  lease_state(free_list* list, cudaEvent_t event, int captured_by) noexcept
      : list_(list)
      , event_(event)
      , captured_by_(captured_by)
  {}

  free_list* list_         = nullptr;
  cudaEvent_t event_       = nullptr;
  mutable int captured_by_ = 0; // The thread that last recorded the event in a stream capture; 0 if none has.
};

CUDA_EVENTS_END_DETAIL
