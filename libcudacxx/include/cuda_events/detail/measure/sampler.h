// Takes one raw sample: two events around some work, behind a gate while that works.

#pragma once

#include <cuda_events/detail/measure/gate.h>
#include <cuda_events/detail/sync/owned_handle.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr const char* measuring = "measure";

class sampler
{
public:
  CUDA_EVENTS_ABI sampler(cudaStream_t stream, time_span gate_timeout)
      : stream_(stream)
      , start_(create_event_for(stream, cudaEventDefault), false)
      , end_(create_event_for(stream, cudaEventDefault), false)
      , gate_(gate_timeout)
  {}

  // False from the moment that the watchdog has opened the gate.
  [[nodiscard]] bool gated() const noexcept
  {
    return gated_;
  }

  // In nanoseconds. The sample in which gated() turns false is invalid.
  template <class Work>
  CUDA_EVENTS_ABI double take(Work work)
  {
    const auto queue = [&] {
      record_event(start_.expose(), stream_);
      work();
      refuse_capture(stream_, measuring); // The body began one and left it open.
      record_event(end_.expose(), stream_);
    };
    if (gated_)
    {
      gated_ = gate_.hold(stream_, queue);
    }
    else
    {
      queue();
    }
    return static_cast<double>(wait_elapsed(start_.expose(), end_.expose()).count());
  }

private:
  cudaStream_t stream_;
  owned_handle start_;
  owned_handle end_;
  gate gate_;
  bool gated_ = true;
};

CUDA_EVENTS_BEGIN_FUNCTIONS

inline void synchronize(cudaStream_t stream)
{
  const relaxed_capture_scope relaxed{measuring};
  sync_stream(stream);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
