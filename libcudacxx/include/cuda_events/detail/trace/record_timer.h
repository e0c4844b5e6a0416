// Finds out when the GPU reaches each traced record, with a timed event of its own behind it.

#pragma once

#include <cuda_events/detail/driver/scopes.h>
#include <cuda_events/detail/pool/pool_state.h>
#include <cuda_events/detail/trace/event_locator.h>

#include <algorithm>

CUDA_EVENTS_BEGIN_DETAIL

// Used under the tracer's lock.
class record_timer
{
public:
  // `entry` must stay where it is until its time has been collected, or clear().
  CUDA_EVENTS_ABI void time(tracer& owner, record_entry& entry)
  {
    if (entry.captured || entry.stream == nullptr)
    {
      return;
    }
    constexpr const char* operation = "time a traced record";
    const context_identity ctx      = identify_context(context_of(entry.stream, operation), operation);
    lease_state event               = events_.lease(ctx, cudaEventDefault);
    record_event(event.get(), entry.stream);
    pending_.push_back({&entry, ctx, std::move(event), ++issued_});
    if (pending_.size() >= collect_at_)
    {
      collect(owner);
    }
  }

  // Fills in the times that are known by now. A record whose work has failed never gets one.
  void collect(tracer& owner) noexcept
  {
    if (pending_.empty())
    {
      return;
    }
    const relaxed_capture_scope relaxed{std::nothrow};
    const auto is_over = [&](timed_record& each) {
      if (is_destroyed(each.ctx))
      {
        return true;
      }
      const cudaError_t status = driver::event_query(each.event.get()).status;
      if (status == cudaSuccess)
      {
        each.entry->reached = locator_.locate(owner, each.ctx, each.event);
      }
      return status != cudaErrorNotReady;
    };
    std::size_t kept = 0;
    for (timed_record& each : pending_)
    {
      if (!is_over(each))
      {
        std::swap(pending_[kept++], each);
      }
    }
    pending_.resize(kept);
    collect_at_ = std::max(batch, 2 * kept); // Doubling keeps the queries linear while a stream is stuck.
  }

  [[nodiscard]] std::uint64_t issued() const noexcept
  {
    return issued_;
  }

  // Whether all of the first `count` have been collected.
  [[nodiscard]] bool has_collected(std::uint64_t count) const noexcept
  {
    return pending_.empty() || pending_.front().number > count;
  }

  void clear() noexcept
  {
    pending_.clear();
  }

private:
  static constexpr std::size_t batch = 64;

  struct timed_record
  {
    record_entry* entry = nullptr;
    context_identity ctx;
    lease_state event;
    std::uint64_t number = 0;
  };

  pool_state events_{1024};
  event_locator locator_;
  std::vector<timed_record> pending_;
  std::size_t collect_at_ = batch;
  std::uint64_t issued_   = 0;
};

CUDA_EVENTS_END_DETAIL
