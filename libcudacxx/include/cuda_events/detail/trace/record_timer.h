// Finds out when the GPU reaches each traced record, with a timed event of its own behind it.

#pragma once

#include <cuda_events/detail/driver/catching.h>
#include <cuda_events/detail/driver/event_context.h>
#include <cuda_events/detail/pool/pool_state.h>
#include <cuda_events/detail/trace/after_unlock.h>

#include <algorithm>
#include <array>
#include <list>
#include <memory>
#include <mutex>

CUDA_EVENTS_BEGIN_DETAIL

// Called under the tracer's lock, but it makes, records and releases its events outside that. It is shared with the
// threads that are doing so, since its recorder may end meanwhile.
class record_timer : public std::enable_shared_from_this<record_timer>
{
public:
  explicit record_timer(tracer& owner) noexcept
      : owner_(owner)
  {
    keep_loaded_after_unlock(); // For the same reason.
  }

  // `entry` must stay where it is until its time has been collected, or clear().
  CUDA_EVENTS_ABI void time(record_entry& entry)
  {
    if (!entry.captured && entry.stream != nullptr)
    {
      timed_record& added = pending_.emplace_back();
      added.entry         = &entry;
      added.number        = ++issued_;
      ++recording_;
      after_unlock(owner_, [self = shared_from_this(), &added, stream = entry.stream] { self->record(added, stream); });
    }
  }

  // Fills in the times that are known by now. A record whose work has failed never gets one.
  void collect() noexcept
  {
    if (!pending_.empty())
    {
      const relaxed_capture_scope relaxed{std::nothrow};
      release_if([this](timed_record& each) { return is_over(each); });
    }
  }

  [[nodiscard]] std::uint64_t issued() const noexcept
  {
    return issued_;
  }

  // Whether all of the first `count` have been collected. A listener cannot wait for those that wait for the lock,
  // nor a forked child for those of threads that it does not have.
  [[nodiscard]] bool has_collected(std::uint64_t count) const noexcept
  {
    const bool may_wait = owner_.reporting_thread() != 0 && !in_forked_child;
    const auto first    = std::find_if(
      pending_.begin(), pending_.end(), [&](const timed_record& each) { return each.attempted || may_wait; });
    return first == pending_.end() || first->number > count;
  }

  void clear() noexcept
  {
    for (timed_record& each : pending_)
    {
      each.entry = nullptr;
    }
    release_if([](const timed_record& /*each*/) { return true; });
  }

private:
  static constexpr std::size_t batch        = 64;
  static constexpr std::size_t least_spares = 16;

  struct timed_record
  {
    record_entry* entry  = nullptr; // Null once cleared.
    std::uint64_t number = 0;
    bool attempted       = false; // Until then, the two below belong to the thread in record().
    context_identity ctx;
    lease_state event; // Empty if it could not be recorded.
  };

  CUDA_EVENTS_ABI void record(timed_record& added, cudaStream_t stream) noexcept
  {
    succeeds([&] {
      added.ctx         = event_context_of(stream, "time a traced record");
      lease_state event = events_.lease(added.ctx, cudaEventDefault);
      record_event(event.get(), stream);
      added.event = std::move(event);
    });
    const context_identity ctx = added.ctx;
    const bool recorded        = added.event.get() != nullptr;
    if (finish_record(added) && recorded && events_.idle() < least_spares)
    {
      succeeds([&] { add_spares(ctx); });
    }
  }

  // Returns whether no other thread is in record().
  bool finish_record(timed_record& added) noexcept
  {
    const std::lock_guard<tracer> held{owner_};
    added.attempted = true;
    if (pending_.size() >= collect_at_)
    {
      collect();
    }
    return --recording_ == 0;
  }

  // While one thread's record waits for room, the driver lets no other create an event. With spares, the thread that is
  // to release that stream can still have its own records timed.
  CUDA_EVENTS_ABI CUDA_EVENTS_COLD void add_spares(context_identity ctx)
  {
    std::array<lease_state, 3 * least_spares> spares;
    for (lease_state& each : spares)
    {
      each = events_.lease(ctx, cudaEventDefault);
    }
  }

  bool is_over(timed_record& each) noexcept
  {
    if (each.entry == nullptr || each.event.get() == nullptr || is_destroyed(each.ctx))
    {
      return true;
    }
    const cudaError_t status = driver::event_query(each.event.get()).status;
    if (status == cudaSuccess)
    {
      each.entry->reached = owner_.locate(each.ctx, each.event);
    }
    return status != cudaErrorNotReady;
  }

  template <class Predicate>
  void release_if(Predicate is_spent) noexcept
  {
    std::list<timed_record> spent;
    for (auto next = pending_.begin(); next != pending_.end();)
    {
      if (const auto each = next++; each->attempted && is_spent(*each))
      {
        spent.splice(spent.end(), pending_, each);
      }
    }
    collect_at_ = std::max(batch, 2 * pending_.size()); // Doubling keeps the queries linear while a stream is stuck.
    if (!spent.empty())
    {
      destroy_after_unlock(owner_, std::move(spent));
    }
  }

  tracer& owner_;
  pool_state events_{2048}; // Takes back a full launch queue of events, beside the spares, without destroying any.
  std::list<timed_record> pending_;
  std::size_t collect_at_ = batch;
  std::size_t recording_  = 0; // How many are not yet attempted.
  std::uint64_t issued_   = 0;
};

CUDA_EVENTS_END_DETAIL
