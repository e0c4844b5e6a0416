// The model's numbers for the program's streams and contexts.

#pragma once

#include "api.h"

#include <optional>

namespace races
{

struct stream_info
{
  id number;
  CUstream handle; // Never null.
  CUcontext context; // For a green context, its parent.
};

inline CUstream explicit_handle(CUstream stream, const api_call& call)
{
  return stream != nullptr ? stream : (call.per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY);
}

// Nothing if the stream is invalid or is being captured, so that the call does no work now.
std::optional<stream_info> running_stream(CUstream stream, const api_call& call);

CUcontext parent_context(CUcontext context);
void context_created(CUcontext context, CUdevice device);
void forget_streams_of(CUcontext context);
void name_stream(CUstream stream, const char* name);

} // namespace races
