// Asks the tracer, whichever release made it, for the GPU time of a pooled event.

#pragma once

#include <cuda_events/detail/pool/lease_state.h>
#include <cuda_events/detail/trace/tracer.h>

#include <cstddef>
#include <memory>
#include <new>

CUDA_EVENTS_BEGIN_DETAIL

// Release 1.0's tracer returns an event that it has kept to a free list, with its own code. This has the layout of such
// a list, with one reference and no room: returning the event destroys the event, and deletes the list.
struct v1_free_list
{
  context_identity ctx;
  unsigned driver_flags = 0;
  void* next            = nullptr;
  alignas(64) unsigned char thread_cache[32][64]{};
  bool locked              = false;
  std::size_t references   = 1;
  std::size_t cap          = 0;
  std::size_t open_entries = 0;
  std::size_t count        = 0;
  std::size_t capacity     = 0;
  cudaEvent_t* idle        = nullptr;
};

// It is not thread-safe.
class event_locator
{
public:
  // The event is timed and has finished. The lease loses it if the tracer keeps it. The caller holds a relaxed scope.
  [[nodiscard]] gpu_time locate(tracer& owner, context_identity ctx, lease_state& lease) noexcept
  {
    if (spare_ == nullptr)
    {
      spare_.reset(new (std::nothrow) v1_free_list{});
      if (spare_ == nullptr)
      {
        return {};
      }
    }
    spare_->ctx = ctx;
    offered_event offer{spare_.release(), lease.get()};
    const gpu_time time = owner.locate(ctx, offer);
    spare_.reset(static_cast<v1_free_list*>(offer.free_list));
    if (offer.event == nullptr)
    {
      lease.detach();
    }
    return time;
  }

private:
  std::unique_ptr<v1_free_list> spare_; // The tracer keeps few events, so one list serves many offers.
};

CUDA_EVENTS_END_DETAIL
