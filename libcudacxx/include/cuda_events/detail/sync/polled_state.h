// The state of a polled_event.

#pragma once

#include <cuda_events/detail/driver/event_context.h>
#include <cuda_events/detail/driver/pinned_counter.h>
#include <cuda_events/detail/sync/owned_handle.h>

CUDA_EVENTS_BEGIN_DETAIL

// A counter for the host to poll, followed on the stream by a plain event for what a counter cannot do: report failed
// work, and give other streams a wait that CUDA's scheduler can see.
class polled_state : public own_state
{
public:
  polled_state() noexcept = default;

  CUDA_EVENTS_ABI explicit polled_state(context owner)
      : counter_(identify_context(owner, creating_event), creating_event)
      , event_(create_owned(owner, flags::none))
  {}

  polled_state(polled_state&&) noexcept = default;

  polled_state& operator=(polled_state&& other) noexcept
  {
    polled_state taken{std::move(other)};
    std::swap(counter_, taken.counter_);
    std::swap(event_, taken.event_);
    return *this;
  }

  ~polled_state()
  {
    if (counter_ && is_destroyed(counter_.ctx()))
    {
      static_cast<void>(event_.release());
    }
  }

  CUDA_EVENTS_ABI void record(::cuda::stream_ref stream)
  {
    constexpr const char* operation = "record a polled_event";
    checked(event_.peek().handle, operation);
    refuse_capture(stream.get(), operation); // A replay would write the same value each time.
    if (CUDA_EVENTS_UNLIKELY(event_context_of(stream.get(), operation).id != counter_.ctx().id))
    {
      refuse(cudaErrorInvalidResourceHandle,
             operation,
             "the event and the stream belong to different devices or contexts, or the device was reset");
    }
    pinned_counter next = counter_.queue_next(stream.get(), operation);
    record_event(event_.expose(), stream.get());
    counter_ = std::move(next); // Last, so that after a failure the host and streams both follow the record before.
  }

  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    if (CUDA_EVENTS_UNLIKELY(!counter_))
    {
      refuse_empty_event("query a polled_event");
    }
    if (CUDA_EVENTS_UNLIKELY(counter_.is_inherited()))
    {
      fail({cudaErrorInitializationError, nullptr}, "query a polled_event");
    }
    return counter_.is_reached();
  }

  CUDA_EVENTS_ABI void sync() const
  {
    while (!is_done())
    {
      live_event("wait for a polled_event").sync();
    }
  }

  CUDA_EVENTS_ABI void check_failure() const
  {
    static_cast<void>(live_event("query a polled_event").is_done());
  }

  CUDA_EVENTS_ABI void enqueue_wait(::cuda::stream_ref stream) const
  {
    constexpr const char* operation = "make a stream wait for a polled_event";
    refuse_capture(stream.get(), operation);
    live_event(operation).enqueue_wait(stream);
  }

  [[nodiscard]] trace_subject subject() const noexcept
  {
    return event_.peek().subject();
  }

private:
  [[nodiscard]] CUDA_EVENTS_ABI native_state live_event(const char* operation) const
  {
    if (CUDA_EVENTS_UNLIKELY(counter_ && is_destroyed(counter_.ctx())))
    {
      refuse(cudaErrorContextIsDestroyed, operation, "the event's context was destroyed, or its device was reset");
    }
    return event_.peek();
  }

  pinned_counter counter_;
  owned_handle event_;
};

CUDA_EVENTS_END_DETAIL
