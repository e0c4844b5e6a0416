// Driver calls on raw streams, right for the default streams too. Both layers are built on these.

#pragma once

#include <cuda_events/detail/driver/context.h>

#include <cstdint>

CUDA_EVENTS_BEGIN_DETAIL

// What a cuda::stream holds when it owns nothing, in either core. Null will not do: it names a stream.
inline cudaStream_t no_stream() noexcept
{
  return reinterpret_cast<cudaStream_t>(~std::uintptr_t{0}); // NOLINT(performance-no-int-to-ptr)
}

// False for no_stream() and for the null, legacy and per-thread streams, which are -1, 0, 1 and 2.
inline bool is_created(cudaStream_t stream) noexcept
{
  return reinterpret_cast<std::uintptr_t>(stream) + 1 > 3;
}

CUDA_EVENTS_BEGIN_FUNCTIONS

// A handle that means the same in every translation unit.
inline cudaStream_t explicit_stream(cudaStream_t stream, const char* operation)
{
  if (CUDA_EVENTS_UNLIKELY(stream == no_stream()))
  {
    refuse(cudaErrorInvalidResourceHandle, operation, "the stream is empty: moved from, released or made with no_init");
  }
  return stream != nullptr ? stream : CUDA_EVENTS_NULL_STREAM;
}

inline bool has_usable_context(const char* operation)
{
  context current = current_context(operation);
  return current != nullptr && is_usable(current, operation);
}

// A default stream needs a current context. Nearly every thread has one, so look only after the call has failed.
template <class Call>
CUDA_EVENTS_COLD bool retry_on_default_stream(result failure, cudaStream_t stream, const char* operation, Call call)
{
  if (is_created(stream) || is_kernel_fault(failure.status) || has_usable_context(operation))
  {
    fail(failure, operation);
  }
  const context_scope scope{default_context(operation), operation};
  return finished(call(stream), operation);
}

// Makes `call(handle)`, a driver call on that stream. Returns false if it answered "not yet".
template <class Call>
bool on_stream(cudaStream_t stream, const char* operation, Call call)
{
  if (CUDA_EVENTS_UNLIKELY(!is_created(stream)))
  {
    stream = explicit_stream(stream, operation);
  }
  const result outcome = call(stream);
  if (CUDA_EVENTS_UNLIKELY(outcome.status != cudaSuccess && outcome.status != cudaErrorNotReady))
  {
    return retry_on_default_stream(outcome, stream, operation, call);
  }
  return outcome.status == cudaSuccess;
}

// The answer of a driver function of the form `get(stream, &answer)`.
template <class Answer>
Answer ask_stream(driver_call<cudaStream_t, Answer*>& get, cudaStream_t stream, const char* operation)
{
  Answer answer{};
  on_stream(stream, operation, [&](cudaStream_t handle) { return get(handle, &answer); });
  return answer;
}

inline context context_of(cudaStream_t stream, const char* operation)
{
  if (!is_created(explicit_stream(stream, operation)))
  {
    return default_context(operation);
  }
  context owner = nullptr;
  check_status(driver::stream_context(stream, &owner), operation);
  return owner;
}

inline bool is_capturing(cudaStream_t stream, const char* operation)
{
  return ask_stream(driver::capture_status, stream, operation) != cudaStreamCaptureStatusNone;
}

// Guards a call that would invalidate the stream's capture.
inline void refuse_capture(cudaStream_t stream, const char* operation)
{
  if (CUDA_EVENTS_UNLIKELY(is_capturing(stream, operation)))
  {
    refuse(cudaErrorStreamCaptureUnsupported,
           operation,
           "the stream is capturing a graph, where this is not possible; the capture is unharmed");
  }
}

inline cudaStream_t create_stream(context owner, int priority)
{
  constexpr const char* operation = "create a stream";
  const context_scope scope{owner, operation};
  cudaStream_t stream = nullptr;
  check_status(driver::stream_create(&stream, cudaStreamNonBlocking, priority), operation);
  return stream;
}

inline bool is_idle(cudaStream_t stream, const char* operation = "wait for a stream")
{
  refuse_capture(stream, operation);
  return on_stream(stream, operation, [](cudaStream_t handle) { return driver::stream_query(handle); });
}

inline void sync_stream(cudaStream_t stream)
{
  constexpr const char* operation = "wait for a stream";
  refuse_capture(stream, operation);
  on_stream(stream, operation, [](cudaStream_t handle) { return driver::stream_sync(handle); });
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
