// Gives each stream an identity that outlasts the reuse of its handle, and finds its device.

#pragma once

#include <cuda_events/detail/driver/stream_calls.h>
#include <cuda_events/detail/trace/tracer.h>

#include <unordered_map>

CUDA_EVENTS_BEGIN_DETAIL

// What the driver says of a stream just now. This takes two calls, and changes no capture.
struct stream_query
{
  const void* key     = nullptr; // The handle or queue; for a default stream, its context.
  const void* thread  = nullptr; // For the per-thread stream.
  unique_id driver_id = 0; // Zero if there is none, or if asking would invalidate the stream's capture.
  bool capturing      = false;

  explicit stream_query(const trace_place& place) noexcept
      : key(place.stream != nullptr ? place.stream : place.queue)
  {
    if (is_created(place.stream))
    {
      ask(place.stream);
    }
    else if (place.stream != nullptr)
    {
      ask_default(place.stream);
    }
  }

private:
  void ask(cudaStream_t stream) noexcept
  {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const bool answered            = driver::capture_status(stream, &status).status == cudaSuccess;
    capturing                      = answered && status != cudaStreamCaptureStatusNone;
    if (answered && !capturing)
    {
      driver::stream_id(stream, &driver_id);
    }
  }

  // With no context current, the call that is being traced has used this one, so it is running and stays so.
  static context first_primary_context() noexcept
  {
    const relaxed_capture_scope relaxed{std::nothrow};
    context primary = nullptr;
    if (driver::primary_retain(&primary, 0).status == cudaSuccess)
    {
      driver::primary_release(0);
    }
    return primary;
  }

  void ask_default(cudaStream_t stream) noexcept
  {
    static thread_local const char this_thread = 0;
    context current                            = nullptr;
    driver::context_current(&current);
    context borrowed = current == nullptr ? first_primary_context() : nullptr;
    const context_scope scope{borrowed, std::nothrow};
    key    = current != nullptr ? current : borrowed;
    thread = stream == cudaStreamPerThread ? &this_thread : nullptr;
    ask(stream);
  }
};

class stream_names
{
public:
  stream_facts identify(const trace_place& place, const stream_query& queried)
  {
    if (queried.key == nullptr)
    {
      return {place.device.value_or(-1), 0, false};
    }
    stream& known = streams_[{queried.key, queried.thread}];
    // A stream first seen in a capture keeps the identity that it got there.
    const bool replaced = queried.driver_id != 0 && known.driver_id != 0 && queried.driver_id != known.driver_id;
    if (CUDA_EVENTS_UNLIKELY(known.id == 0 || replaced))
    {
      known = add(place, queried);
    }
    known.driver_id = queried.driver_id != 0 ? queried.driver_id : known.driver_id;
    return {place.device.value_or(known.device), known.id, queried.capturing};
  }

  void forget(const void* queue) noexcept
  {
    streams_.erase({queue, nullptr});
  }

  // Nobody listens any more, so from now on a handle proves nothing.
  void retire() noexcept
  {
    retired_.swap(streams_);
    streams_.clear();
  }

private:
  using stream_key = std::pair<const void*, const void*>;

  struct key_hash
  {
    std::size_t operator()(const stream_key& key) const noexcept
    {
      return reinterpret_cast<std::uintptr_t>(key.first) ^ reinterpret_cast<std::uintptr_t>(key.second);
    }
  };

  struct stream
  {
    unique_id driver_id = 0;
    std::uint64_t id    = 0;
    int device          = -1;
  };

  // A stream keeps its id from one listener to the next, since a stopwatch region may begin under the first.
  CUDA_EVENTS_COLD stream add(const trace_place& place, const stream_query& queried) noexcept
  {
    const auto found = retired_.find({queried.key, queried.thread});
    if (found != retired_.end() && queried.driver_id != 0 && queried.driver_id == found->second.driver_id)
    {
      return found->second;
    }
    return {0, ++last_id_, device_of(place.stream, queried)};
  }

  static int device_of(cudaStream_t handle, const stream_query& queried) noexcept
  {
    int device = -1;
    auto owner = static_cast<context>(const_cast<void*>(queried.key));
    if (handle != nullptr && (!is_created(handle) || driver::stream_context(handle, &owner).status == cudaSuccess))
    {
      const context_scope scope{owner, std::nothrow};
      driver::context_device(&device);
    }
    return device;
  }

  std::unordered_map<stream_key, stream, key_hash> streams_;
  std::unordered_map<stream_key, stream, key_hash> retired_;
  std::uint64_t last_id_ = 0;
};

CUDA_EVENTS_END_DETAIL
