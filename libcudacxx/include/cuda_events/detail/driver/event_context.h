// The context that a stream's events and pinned counters belong to.
//
// That is the stream's own, except for a green context. Its events are those of its device's primary context: they can
// be recorded in either, and they outlive the green one.

#pragma once

#include <cuda_events/detail/driver/stream_calls.h>

CUDA_EVENTS_BEGIN_DETAIL

// The ids of some contexts that are not green, which spare most calls the question.
inline unique_id ordinary_contexts[16] = {};

inline unique_id& ordinary_slot(unique_id id) noexcept
{
  return ordinary_contexts[id % (sizeof ordinary_contexts / sizeof(unique_id))];
}

CUDA_EVENTS_BEGIN_FUNCTIONS

CUDA_EVENTS_COLD inline context_identity
ask_event_context(cudaStream_t stream, context_identity own, const char* operation)
{
  const context_scope scope{own.handle, operation};
  context primary        = nullptr;
  ::CUgreenCtx_st* green = nullptr;
  const result outcome   = driver::stream_green_context(explicit_stream(stream, operation), &primary, &green);
  // A driver before CUDA 12.5 cannot tell, and answers a request for that version in either way.
  if (outcome.status != cudaErrorCallRequiresNewerDriver && outcome.status != cudaErrorInvalidValue)
  {
    check_status(outcome, operation);
  }
  if (green != nullptr)
  {
    return identify_context(primary, operation);
  }
  __atomic_store_n(&ordinary_slot(own.id), own.id, __ATOMIC_RELAXED);
  return own;
}

// `own` is context_of(stream).
inline context_identity event_context_of(cudaStream_t stream, context own, const char* operation)
{
  const context_identity ctx = identify_context(own, operation);
  if (CUDA_EVENTS_UNLIKELY(__atomic_load_n(&ordinary_slot(ctx.id), __ATOMIC_RELAXED) != ctx.id))
  {
    return ask_event_context(stream, ctx, operation);
  }
  return ctx;
}

inline context_identity event_context_of(cudaStream_t stream, const char* operation)
{
  return event_context_of(stream, context_of(stream, operation), operation);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
