// The stream that a run measures on, with its context and its GPU.

#pragma once

#include <cuda_events/detail/measure/context_cache.h>
#include <cuda_events/detail/measure/run_hooks.h>
#include <cuda_events/version.h>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

inline void synchronize(cudaStream_t stream, const run_hooks& hooks)
{
  const relaxed_capture_scope relaxed{measuring};
  hooks.poll_until([stream] { return is_idle(stream); });
  sync_stream(stream);
}

// Earlier work on the stream would disturb the run, so this waits for it.
inline context_identity idle_context_of(cudaStream_t stream, const run_hooks& hooks)
{
  refuse_capture(stream, measuring);
  synchronize(stream, hooks);
  return identify_context(context_of(stream, measuring), measuring);
}

CUDA_EVENTS_END_FUNCTIONS

struct measure_target
{
  cudaStream_t stream;
  const run_hooks& hooks;
  context_identity ctx;
  int device;
  context_cache& cache;
  helper_kernels kernels;
  // For our own kernels. On the measured stream they would make a copy that follows pay for a change of engine.
  owned_stream side;

  CUDA_EVENTS_ABI measure_target(cudaStream_t measured, const run_hooks& added)
      : stream(measured)
      , hooks(added)
      , ctx(idle_context_of(measured, added))
      , device(device_of(ctx.handle, measuring))
      , cache(context_cache::of(ctx.id))
      , kernels(cache.get(&context_cache::contents::kernels))
      , side(create_stream(ctx.handle, 0))
  {
    if (!kernels) // A load that failed is tried again, since the cause may have passed.
    {
      kernels = helper_kernels{ctx.handle};
      cache.update([this](context_cache::contents& kept) { kept.kernels = kept.kernels ? kept.kernels : kernels; });
    }
  }

  [[nodiscard]] CUDA_EVENTS_ABI int attribute(cudaDeviceAttr which) const
  {
    int value = 0;
    check_status(driver::device_attribute(&value, which, device), measuring);
    return value;
  }

  [[nodiscard]] CUDA_EVENTS_ABI measure_environment environment() const
  {
    char name[256] = {};
    check_status(driver::device_name(name, sizeof name - 1, device), measuring);
    int version = 0;
    check_status(driver::driver_version(&version), measuring);
    const double transfers_per_second = 2e3 * attribute(cudaDevAttrMemoryClockRate); // Two for each cycle.
    return {name,
            std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10),
            CUDA_EVENTS_QUOTE(CUDA_EVENTS_VERSION_MAJOR) "." CUDA_EVENTS_QUOTE(
              CUDA_EVENTS_VERSION_MINOR) "." CUDA_EVENTS_QUOTE(CUDA_EVENTS_VERSION_PATCH),
            transfers_per_second * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8,
            static_cast<double>(attribute(cudaDevAttrL2CacheSize))};
  }
};

CUDA_EVENTS_END_DETAIL
