// Finds what two events behind a gate add to a kernel's time, on the GPU in hand.
//
// An empty kernel between the events reads its own time plus that excess. In a graph of many, with no events between
// them, it takes only its own time. The difference is the excess.

#pragma once

#include <cuda_events/detail/measure/empty_kernel.h>
#include <cuda_events/detail/measure/sampler.h>
#include <cuda_events/detail/measure/statistics.h>

CUDA_EVENTS_BEGIN_DETAIL

struct calibration
{
  double excess       = 0;
  double idle_ceiling = 0; // Between what the events read around nothing and around the least work.
  bool complete       = false;
};

struct calibration_cache
{
  unique_id context_id;
  calibration found;
  const calibration_cache* next;
};

// Never freed, so that a static's destructor may still measure.
inline std::mutex calibration_lock;
inline const calibration_cache* calibrations = nullptr;

CUDA_EVENTS_BEGIN_FUNCTIONS

inline calibration calibrate(context owner)
{
  using namespace std::chrono_literals;
  constexpr const char* operation = "calibrate";
  const context_scope scope{owner, operation};
  const relaxed_capture_scope relaxed{operation};
  const auto own_stream = ::cuda::stream::from_native_handle(create_stream(owner, 0));
  cudaStream_t stream   = own_stream.get();

  empty_kernel kernel;
  const bool loaded = kernel.load(stream);
  const auto single = [&] {
    check(loaded ? kernel.launch(stream) : result{cudaSuccess, nullptr}, operation);
  };
  const auto batch = [&] {
    check(loaded ? kernel.launch_batch(stream) : result{cudaSuccess, nullptr}, operation);
  };

  // The excess depends on the GPU's clocks, so raise them first.
  for (const auto begin = std::chrono::steady_clock::now(); loaded && std::chrono::steady_clock::now() - begin < 15ms;)
  {
    single();
    batch();
    sync_stream(stream);
  }

  sampler samples{stream, 200ms};
  const auto median_of = [&](int count, auto work) {
    series times;
    for (int index = 0; index < count && samples.gated(); ++index)
    {
      times.push_back(samples.take(work));
    }
    return median(sorted(times));
  };
  const double idle    = median_of(50, [] {});
  const double batched = median_of(20, batch);
  const double alone   = median_of(300, single);
  if (!samples.gated())
  {
    return {};
  }
  if (!loaded)
  {
    return {0, 1.2 * idle, false};
  }
  const double own_time = (batched - idle) / empty_kernel::batch_size;
  return {std::round(std::max(alone - std::max(own_time, 0.0), 0.0)), idle + ((alone - idle) / 4), true};
}

// Once for each life of a context. One that failed is tried again, since the cause may have passed.
inline calibration calibration_of(context owner)
{
  const unique_id id = life_of(owner, measuring).id;
  const std::lock_guard<std::mutex> guard{calibration_lock};
  for (const calibration_cache* each = calibrations; each != nullptr; each = each->next)
  {
    if (each->context_id == id)
    {
      return each->found;
    }
  }
  const calibration found = calibrate(owner);
  if (found.complete)
  {
    calibrations = new calibration_cache{id, found, calibrations};
  }
  return found;
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
