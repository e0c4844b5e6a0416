// Waits for every stream of the context, and holds them all. Either invalidates any capture that is open there.

#pragma once

#include <cuda_events/detail/measure/target.h>
#include <cuda_events/detail/sync/deadline.h>
#include <cuda_events/detail/sync/owned_handle.h>

CUDA_EVENTS_BEGIN_DETAIL

// It gives up for the rest of the run on a driver before CUDA 12.5, at a capture, and when a wait takes too long.
class whole_context
{
public:
  CUDA_EVENTS_ABI explicit whole_context(const measure_target& target)
      : target_(target)
      , done_(create_event(target.ctx.handle, cudaEventDisableTiming), false)
      , end_(create_event(target.ctx.handle, cudaEventDefault), false)
      , follower_(create_stream(target.ctx.handle, 0))
  {}

  [[nodiscard]] bool usable() const noexcept
  {
    return usable_;
  }

  void give_up() noexcept
  {
    usable_ = false;
  }

  // It is stamped when the work before the latest record has ended.
  [[nodiscard]] const owned_handle& end() const noexcept
  {
    return end_;
  }

  CUDA_EVENTS_ABI bool record()
  {
    // With dozens of streams in use, that event completes at the right time but may be stamped long before.
    if (record_without_stamp())
    {
      const relaxed_capture_scope relaxed{measuring};
      wait_event(follower_.get(), done_.expose());
      record_event(end_.expose(), follower_.get());
    }
    return usable_;
  }

  [[nodiscard]] CUDA_EVENTS_ABI bool hold_until(const owned_handle& event)
  {
    return attempt([&] { return driver::context_wait_event(target_.ctx.handle, event.expose()); });
  }

  // For the work before the latest record.
  [[nodiscard]] CUDA_EVENTS_ABI bool finishes_within(time_span limit) const
  {
    return poll(limit, [this] { return query_event(end_.expose()); });
  }

  CUDA_EVENTS_ABI void wait(time_span limit)
  {
    usable_ = record_without_stamp() && is_done_within(limit);
  }

  // Waits for what a set-up has left on other streams, and returns false if that outlasts the limit. Failing the whole
  // context, it waits for the legacy stream, to which cudaMemset and cudaMemcpy go.
  [[nodiscard]] CUDA_EVENTS_ABI bool wait_for_setup(time_span limit)
  {
    if (record_without_stamp())
    {
      usable_ = is_done_within(limit);
      return usable_;
    }
    const context_scope scope{target_.ctx.handle, measuring};
    legacy_ends_ = legacy_ends_ && poll(limit, [this] {
                     return sees_capture() || driver::stream_query(cudaStreamLegacy).status != cudaErrorNotReady;
                   });
    return true;
  }

private:
  // For work that may not end. A stream that waited for it would hold up its hardware queue, even after it is
  // destroyed, and the next run's streams could be given that queue.
  CUDA_EVENTS_ABI bool record_without_stamp()
  {
    usable_ = attempt([this] { return driver::context_record_event(target_.ctx.handle, done_.expose()); });
    return usable_;
  }

  [[nodiscard]] CUDA_EVENTS_ABI bool is_done_within(time_span limit) const
  {
    return poll(limit, [this] { return query_event(done_.expose()); });
  }

  // The driver has no harmless way to ask about all streams. The legacy stream answers for the blocking ones.
  [[nodiscard]] CUDA_EVENTS_ABI bool sees_capture() const
  {
    const context_scope scope{target_.ctx.handle, measuring};
    const auto captures = [](cudaStream_t stream) {
      cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
      const result outcome           = driver::capture_status(stream, &status);
      if (outcome.status == cudaErrorStreamCaptureImplicit)
      {
        return true;
      }
      check_status(outcome, measuring);
      return status != cudaStreamCaptureStatusNone;
    };
    const std::vector<cudaStream_t>& known = target_.hooks.capture_streams;
    return std::any_of(known.begin(), known.end(), captures) || captures(cudaStreamLegacy) || own_captures != 0;
  }

  template <class Call>
  CUDA_EVENTS_ABI bool attempt(Call call)
  {
    const relaxed_capture_scope relaxed{measuring};
    if (!usable_ || sees_capture())
    {
      return false;
    }
    const result outcome = call();
    if (outcome.status == cudaErrorStreamCaptureUnsupported)
    {
      fail(outcome,
           "check for unjoined work",
           "another stream of the context was capturing a graph, and the driver has invalidated that capture. Turn "
           "check_unjoined off while other streams capture");
    }
    return outcome.status == cudaSuccess;
  }

  template <class Done>
  [[nodiscard]] CUDA_EVENTS_ABI bool poll(time_span limit, Done done) const
  {
    const relaxed_capture_scope relaxed{measuring};
    // However short the limit, an event needs a moment.
    const time_span longest = std::max<time_span>(limit, std::chrono::milliseconds{20});
    return poll_within(limit_for(longest), done, [this] {
      if (target_.hooks.poll)
      {
        target_.hooks.poll();
      }
    });
  }

  const measure_target& target_;
  owned_handle done_;
  owned_handle end_;
  owned_stream follower_;
  bool usable_      = true;
  bool legacy_ends_ = true;
};

CUDA_EVENTS_END_DETAIL
