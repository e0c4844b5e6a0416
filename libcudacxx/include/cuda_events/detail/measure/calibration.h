// Finds what two events behind a gate add to a kernel's time, on the GPU in hand.
//
// An empty kernel between the events reads its own time plus that overhead. In a graph of many, with no events between
// them, it takes only its own time. The difference is the overhead.

#pragma once

#include <cuda_events/detail/measure/empty_kernel.h>
#include <cuda_events/detail/measure/run_record.h>
#include <cuda_events/detail/measure/sampler.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr const char* calibrating = "calibrate";

struct calibration_cache
{
  unique_id context_id;
  calibration found;
  const calibration_cache* next;
};

// Never freed, so that a static's destructor may still measure.
inline std::mutex calibration_lock;
inline const calibration_cache* calibrations = nullptr;

// From what the events read around nothing, around the batch, and around single launches.
inline calibration calibration_from(double idle, double batched, const series& singles_ascending) noexcept
{
  const auto spread = [&](double tail) {
    return quantile(singles_ascending, 1 - tail) - quantile(singles_ascending, tail);
  };
  calibration found;
  // On a GPU that is busy with other work, launches queue for a while that varies; that must not pass for the overhead.
  if (spread(0.25) <= 4 * std::max(idle, 1000.0))
  {
    const double alone      = median(singles_ascending);
    const double own_time   = std::max((batched - alone) / (empty_kernel::batch_size - 1), 0.0);
    found.overhead          = std::round(std::max(alone - own_time, 0.0));
    found.no_work_threshold = idle + ((alone - idle) / 4);
    found.jitter            = std::max(found.jitter, std::min(spread(0.05) / 2, alone / 8));
    found.complete          = true;
  }
  return found;
}

CUDA_EVENTS_BEGIN_FUNCTIONS

// Appends samples of `work` on that stream. False if the gate did not hold.
template <class Work>
bool sample_into(series& times, int count, cudaStream_t stream, Work work)
{
  sampler samples{stream, std::chrono::milliseconds{200}};
  for (int index = 0; index < count && samples.gated(); ++index)
  {
    times.push_back(samples.take([&] { check_status(work(stream), calibrating); }));
  }
  return samples.gated();
}

inline calibration calibrate(context owner)
{
  const context_scope scope{owner, calibrating};
  const relaxed_capture_scope relaxed{calibrating};
  const auto make_stream = [&] { return ::cuda::stream::from_native_handle(create_stream(owner, 0)); };
  // A launch takes one of a few paths through the GPU, of slightly different lengths, and each stream has its own mix.
  const ::cuda::stream streams[] = {make_stream(), make_stream(), make_stream(), make_stream()};
  cudaStream_t first             = streams[0].get();

  empty_kernel kernel;
  const bool loaded  = kernel.load();
  const auto nothing = [](cudaStream_t) { return result{cudaSuccess, nullptr}; };
  const auto single  = [&](cudaStream_t stream) { return kernel.launch(stream); };
  const auto batch   = [&](cudaStream_t stream) { return kernel.launch_batch(stream); };

  // The overhead depends on the GPU's clocks, so raise them first.
  const auto warm_at = std::chrono::steady_clock::now() + std::chrono::milliseconds{15};
  while (loaded && std::chrono::steady_clock::now() < warm_at)
  {
    check_status(single(first), calibrating);
    check_status(batch(first), calibrating);
    sync_stream(first);
  }

  series idle_times;
  series batch_times;
  series single_times;
  bool gated        = sample_into(idle_times, 50, first, nothing);
  const double idle = median(sorted(idle_times));
  calibration found;
  if (!loaded)
  {
    found.no_work_threshold = gated ? 1.2 * idle : 0;
    return found;
  }
  gated = gated && sample_into(batch_times, 20, first, batch);
  for (const ::cuda::stream& stream : streams)
  {
    gated = gated && sample_into(single_times, 128, stream.get(), single);
  }
  return gated ? calibration_from(idle, median(sorted(batch_times)), sorted(single_times)) : found;
}

// Once for each context, and again after a reset. One that failed is tried again, since the cause may have passed.
inline calibration calibration_of(context owner)
{
  const unique_id id = identify_context(owner, measuring).id;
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
