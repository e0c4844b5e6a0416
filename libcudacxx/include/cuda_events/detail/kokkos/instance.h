// What the adapter needs to know of an execution space instance, through Kokkos's public API alone.

#pragma once

#include <cuda_events/detail/driver/residency.h>
#include <cuda_events/detail/sync/state.h>
#include <cuda_events/detail/trace/tracer.h>

#include <Kokkos_Core.hpp>

#include <algorithm>
#include <list>
#include <memory>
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

// For code that leaves a callback with Kokkos, or memory behind. A listener holds the tracer's lock, and so must not
// take the loader's.
CUDA_EVENTS_PER_LIBRARY inline bool keep_loaded_for_kokkos() noexcept
{
  tracer* const sink = installed_tracer();
  const bool allowed = sink == nullptr || sink->reporting_thread() != 0;
  if (allowed)
  {
    keep_loaded();
  }
  return allowed;
}

// An address that stands for the instance in traces. Two instances can share a device id, and only == tells them apart,
// so a copy of each is kept until Kokkos::finalize. A space without == has only one instance.
//
// The tracer's lock guards the copies: with a lock of their own, a listener that records could deadlock. Copying and
// comparing instances never blocks.
template <class Exec>
class known_instances
{
public:
  // Null for a new instance inside a listener, whose calls are not traced.
  static const void* queue_of(const Exec& exec, tracer& sink)
  {
    {
      const std::lock_guard<tracer> guard{sink};
      if (const Exec* const known = find(exec))
      {
        return known;
      }
    }
    return keep_loaded_for_kokkos() ? add(exec, sink) : nullptr;
  }

private:
  static const Exec* find([[maybe_unused]] const Exec& exec)
  {
    if (seen_ == nullptr)
    {
      return nullptr;
    }
    if constexpr (supports<use_equality, Exec>)
    {
      const auto found = std::find(seen_->begin(), seen_->end(), exec);
      return found != seen_->end() ? &*found : nullptr;
    }
    else
    {
      return seen_->empty() ? nullptr : &seen_->front();
    }
  }

  CUDA_EVENTS_COLD static const Exec* add(const Exec& exec, tracer& sink)
  {
    const std::lock_guard<tracer> guard{sink};
    if (const Exec* const known = find(exec))
    {
      return known;
    }
    if (seen_ == nullptr)
    {
      ::Kokkos::push_finalize_hook(release);
      seen_ = new std::list<Exec>;
    }
    const Exec* const queue = &seen_->emplace_back(exec);
    sink.created(queue);
    return queue;
  }

  static void release()
  {
    std::unique_ptr<std::list<Exec>> last; // An instance fences when it is destroyed, so that comes after the unlock.
    const std::lock_guard<tracer> guard{*installed_tracer()};
    last.reset(std::exchange(seen_, nullptr));
  }

  static inline std::list<Exec>* seen_ = nullptr; // Kokkos may be finalized after the destructors of statics.
};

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
    report(trace_place{nullptr, known_instances<Exec>::queue_of(exec, sink), kokkos_device_id(exec)});
  }
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
