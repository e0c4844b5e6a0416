// What the adapter needs to know of an execution space instance, through Kokkos's public API alone.

#pragma once

#include <cuda_events/detail/sync/state.h>
#include <cuda_events/detail/trace/tracer.h>

#include <Kokkos_Core.hpp>

#include <list>
#include <mutex>

CUDA_EVENTS_BEGIN_DETAIL

template <class Exec>
inline constexpr bool is_cuda_space = false;

#ifdef KOKKOS_ENABLE_CUDA
template <>
inline constexpr bool is_cuda_space<::Kokkos::Cuda> = true;
#endif

// The id that Kokkos Tools report.
template <class Exec>
int kokkos_device_id(const Exec& exec) noexcept
{
  return static_cast<int>(::Kokkos::Tools::Experimental::device_id(exec));
}

// The stream of a Kokkos::Cuda. Asking Kokkos for it sets the current device, which this undoes when it ends.
class instance_stream
{
public:
  template <class Exec>
  CUDA_EVENTS_ABI explicit instance_stream(const Exec& exec)
      : scope_(context_on(exec.cuda_device()), operation)
      , stream_(exec.cuda_stream())
  {}

  [[nodiscard]] cudaStream_t get() const noexcept
  {
    return stream_;
  }

private:
  static constexpr const char* operation = "use the stream of a Kokkos instance";

  // The instance keeps its context running, so the check for a reset can be spared.
  CUDA_EVENTS_ABI static context context_on(int device)
  {
    context known = __atomic_load_n(&primary_contexts[device], __ATOMIC_ACQUIRE);
    return CUDA_EVENTS_UNLIKELY(known == nullptr) ? primary_context(device, operation) : known;
  }

  context_scope scope_;
  cudaStream_t stream_;
};

template <class Exec>
using use_equality = decltype(std::declval<const Exec&>() == std::declval<const Exec&>());

// An address that stands for the instance in traces. Two instances can share a device id, and only == tells them apart,
// so a copy of each is kept until Kokkos::finalize. A space without == has only one instance.
template <class Exec>
const void* queue_of(const Exec& exec, tracer& sink)
{
  static auto& seen = *new std::list<Exec>; // Never destroyed: Kokkos may be finalized after the statics.
  const std::lock_guard<tracer> guard{sink}; // With a lock of its own, a listener that records could deadlock.
  for (const Exec& each : seen)
  {
    bool same = true;
    if constexpr (supports<use_equality, Exec>)
    {
      same = each == exec;
    }
    if (same)
    {
      return &each;
    }
  }
  if (seen.empty())
  {
    ::Kokkos::push_finalize_hook([] { seen.clear(); });
  }
  const void* const queue = &seen.emplace_back(exec);
  sink.created(queue);
  return queue;
}

CUDA_EVENTS_BEGIN_FUNCTIONS

// Calls `report` with the instance's place in traces.
template <class Exec, class Report>
void at_place_of(const Exec& exec, [[maybe_unused]] tracer& sink, Report report)
{
  if constexpr (is_cuda_space<Exec>)
  {
    const instance_stream stream{exec};
    report(trace_place{explicit_stream(stream.get(), "trace a Kokkos instance"), nullptr, kokkos_device_id(exec)});
  }
  else
  {
    report(trace_place{nullptr, queue_of(exec, sink), kokkos_device_id(exec)});
  }
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
