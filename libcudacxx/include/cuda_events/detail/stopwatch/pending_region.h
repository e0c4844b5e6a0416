// One region's two events, from its beginning until it is aggregated. Nothing here takes the stopwatch's lock.

#pragma once

#include <cuda_events/detail/pool/lease_state.h>
#include <cuda_events/detail/stopwatch/region_totals.h>
#include <cuda_events/detail/trace/tracer.h>

#include <tuple>

CUDA_EVENTS_BEGIN_DETAIL

// The failure of a region on the per-thread stream that ends on another thread, where the handle means another stream.
inline constexpr result wrong_thread{cudaErrorInvalidValue, nullptr};

// What a region's handle meant when it began. A default stream means nothing without its context, and the per-thread
// one nothing without its thread, whose pthread_t a later thread may have.
struct stream_key
{
  unique_id context_id    = 0; // Of its events.
  context to_enter        = nullptr; // For a default stream.
  cudaStream_t handle     = nullptr; // An explicit one.
  unique_id per_thread_id = 0;

  [[nodiscard]] bool operator<(const stream_key& other) const noexcept
  {
    return std::tie(handle, context_id, to_enter, per_thread_id)
         < std::tie(other.handle, other.context_id, other.to_enter, other.per_thread_id);
  }
};

// Leaves `id` as it is for any other stream. The stream must not be capturing.
inline result ask_per_thread_id(cudaStream_t stream, unique_id& id) noexcept
{
  return stream == cudaStreamPerThread ? driver::stream_id(stream, &id) : result{cudaSuccess, nullptr};
}

// Also true of the legacy stream while a blocking stream captures, since a record there would end that capture.
inline bool is_in_capture(cudaStream_t stream) noexcept
{
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  return driver::capture_status(stream, &status).status == cudaErrorStreamCaptureImplicit
      || status != cudaStreamCaptureStatusNone;
}

struct stream_queue;

struct pending_region
{
  label_totals* totals = nullptr;
  stream_queue* queue  = nullptr;
  stream_key stream;
  context_identity ctx;
  lease_state start;
  lease_state end;
  std::uint64_t number  = 0; // In the order of ending.
  std::size_t displaced = 0; // Regions just before it that have given up their places. Their records remain queued.
  std::unique_ptr<region_entry> entry; // If somebody listened when it began.

  // The stream must be asked now: it may be gone by the time of the entry.
  CUDA_EVENTS_COLD void prepare_entry(tracer& sink, std::string_view label)
  {
    if (const int begun_by = sink.reporting_thread(); begun_by != 0)
    {
      const stream_facts facts = sink.identify(trace_place{stream.handle});
      entry                    = std::make_unique<region_entry>(
        region_entry{facts.device, stream.handle, facts.id, std::string{label}, begun_by});
      entry->time = host_time::clock::now();
    }
  }

  // Gives cudaErrorStreamCaptureUnsupported, and records nothing, if a capture has begun meanwhile.
  [[nodiscard]] result record_end() noexcept
  {
    if (CUDA_EVENTS_UNLIKELY(is_destroyed(ctx)))
    {
      return {cudaErrorContextIsDestroyed, nullptr};
    }
    const context_scope scope{stream.to_enter, std::nothrow};
    if (CUDA_EVENTS_UNLIKELY(scope.outcome().status != cudaSuccess))
    {
      return scope.outcome();
    }
    if (CUDA_EVENTS_UNLIKELY(is_in_capture(stream.handle)))
    {
      return {cudaErrorStreamCaptureUnsupported, nullptr};
    }
    unique_id here = 0;
    result outcome = ask_per_thread_id(stream.handle, here);
    if (outcome.status == cudaSuccess)
    {
      outcome = here == stream.per_thread_id ? driver::event_record(end.get(), stream.handle) : wrong_thread;
    }
    if (CUDA_EVENTS_UNLIKELY(entry != nullptr))
    {
      entry->end = host_time::clock::now();
    }
    return outcome;
  }

  // One driver call both tells whether the region has finished and times it. Only a query is sure to notice failed
  // work.
  [[nodiscard]] result read(nanoseconds& time, bool look_for_failure) const noexcept
  {
    const result outcome = ask_elapsed(start.get(), end.get(), time);
    if (outcome.status == cudaErrorNotReady && look_for_failure)
    {
      const result queried = driver::event_query(end.get());
      return queried.status != cudaSuccess ? queried : ask_elapsed(start.get(), end.get(), time);
    }
    return outcome;
  }
};

CUDA_EVENTS_BEGIN_FUNCTIONS

inline void check_regions(const kept_result& kept)
{
  const result failure            = kept.get();
  constexpr const char* operation = "wait for a stopwatch's regions";
  if (failure.status == wrong_thread.status && failure.call == wrong_thread.call)
  {
    refuse(failure.status, operation, "a region on the per-thread stream ended on another thread than it began on");
  }
  check_status(failure, operation);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
