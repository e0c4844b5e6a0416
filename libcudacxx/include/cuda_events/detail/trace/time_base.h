// Places the timed events of one context on one axis.

#pragma once

#include <cuda_events/detail/driver/event_calls.h>
#include <cuda_events/detail/pool/lease_state.h>
#include <cuda_events/detail/trace/after_unlock.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

CUDA_EVENTS_BEGIN_DETAIL

// The driver gives only differences, as float milliseconds, whose steps are 250 us an hour apart. So an event is
// measured from the nearest of several anchors, and becomes one itself if that is far. The error of a long jump is then
// shared by all that follows it, and short distances stay exact.
class time_base
{
public:
  time_base(std::uint64_t id, context_identity ctx) noexcept
      : id_(id)
      , ctx_(ctx)
  {}

  // Takes the event from the lease if it becomes an anchor. The caller holds a relaxed scope and the tracer's lock.
  gpu_time locate(tracer& owner, lease_state& event)
  {
    std::optional<std::int64_t> position = 0;
    if (!anchors_.empty())
    {
      position = measure_from_latest(event.get());
      if (position && !is_near_latest(*position))
      {
        const auto nearest = std::min_element(anchors_.begin(), anchors_.end(), [&](const anchor& a, const anchor& b) {
          return std::abs(a.position - *position) < std::abs(b.position - *position);
        });
        std::rotate(nearest, nearest + 1, anchors_.end());
        position = measure_from_latest(event.get());
      }
    }
    if (!position)
    {
      return {};
    }
    if (anchors_.empty() || !is_near_latest(*position))
    {
      if (anchors_.size() == max_anchors)
      {
        destroy_after_unlock(owner, std::move(anchors_.front().event));
        anchors_.erase(anchors_.begin());
      }
      anchors_.reserve(max_anchors); // Now, so that nothing can fail once the event is taken.
      anchors_.push_back({owned_event{event.detach(), event_deleter{ctx_}}, *position});
    }
    return {id_, nanoseconds{*position}};
  }

private:
  static constexpr std::int64_t reach      = 250'000'000; // Nanoseconds within which a float's step is at most 16.
  static constexpr std::size_t max_anchors = 64;

  struct event_deleter
  {
    context_identity ctx;

    void operator()(cudaEvent_t event) const noexcept
    {
      destroy_event(ctx, event);
    }
  };

  using owned_event = std::unique_ptr<::CUevent_st, event_deleter>;

  struct anchor
  {
    owned_event event;
    std::int64_t position;
  };

  [[nodiscard]] bool is_near_latest(std::int64_t position) const noexcept
  {
    return std::abs(position - anchors_.back().position) <= reach;
  }

  [[nodiscard]] std::optional<std::int64_t> measure_from_latest(cudaEvent_t event) const noexcept
  {
    nanoseconds distance{};
    if (ask_elapsed(anchors_.back().event.get(), event, distance).status != cudaSuccess)
    {
      return std::nullopt;
    }
    return anchors_.back().position + distance.count();
  }

  std::uint64_t id_;
  context_identity ctx_;
  std::vector<anchor> anchors_; // The one used latest is last.
};

CUDA_EVENTS_END_DETAIL
