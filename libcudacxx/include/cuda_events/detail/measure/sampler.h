// Takes one raw sample: two events around some work, behind a gate or not.

#pragma once

#include <cuda_events/detail/measure/gate.h>
#include <cuda_events/detail/measure/target.h>
#include <cuda_events/detail/sync/owned_handle.h>

CUDA_EVENTS_BEGIN_DETAIL

// For the library's own work, which does not block unless every launch does.
inline constexpr time_span own_gate_timeout = std::chrono::milliseconds{200};

// It serves any stream of one context.
class sampler
{
public:
  CUDA_EVENTS_ABI explicit sampler(const measure_target& target)
      : hooks_(target.hooks)
      , start_(create_event(target.ctx.handle, cudaEventDefault), false)
      , end_(create_event(target.ctx.handle, cudaEventDefault), false)
  {}

  // Calls `queue`, behind the gate if there is a timeout. False if the watchdog had to open the gate.
  template <class Queue>
  CUDA_EVENTS_ABI bool hold(cudaStream_t stream, std::optional<time_span> gate_timeout, Queue queue)
  {
    if (gate_timeout)
    {
      return gate_.hold(stream, *gate_timeout, queue);
    }
    queue();
    return true;
  }

  // In nanoseconds; nothing if the watchdog had to open the gate. Either way the work has finished.
  template <class Work>
  CUDA_EVENTS_ABI std::optional<double> take(cudaStream_t stream, std::optional<time_span> gate_timeout, Work work)
  {
    return take(stream, gate_timeout, [] {}, work);
  }

  // The same, with untimed work between the gate and the first event.
  template <class Untimed, class Work>
  CUDA_EVENTS_ABI std::optional<double>
  take(cudaStream_t stream, std::optional<time_span> gate_timeout, Untimed untimed, Work work)
  {
    const bool held = hold(stream, gate_timeout, [&] {
      untimed();
      record_event(start_.expose(), stream);
      work();
      refuse_capture(stream, measuring); // The body began one and left it open.
      record_event(end_.expose(), stream);
    });
    hooks_.poll_until([this] {
      const relaxed_capture_scope relaxed{measuring};
      return query_event(end_.expose());
    });
    const auto time = static_cast<double>(wait_elapsed(start_.expose(), end_.expose()).count());
    return held ? std::optional<double>{time} : std::nullopt;
  }

private:
  const run_hooks& hooks_;
  owned_handle start_;
  owned_handle end_;
  gate gate_;
};

CUDA_EVENTS_END_DETAIL
