// Which handler takes each of the driver's functions.

#pragma once

#include "../driver/driver.h"
#include "../session/thread_state.h"

struct CUstreamCigCaptureParams; // The parameter structures are newer than our cuda.h.
#include <generated_cuda_meta.h>

namespace races
{

struct collector;

struct api_call
{
  CUcontext context; // The thread's current one.
  bool per_thread; // What the null stream means.
};

// The stream that a handle means in this call.
inline CUstream explicit_handle(CUstream stream, const api_call& call)
{
  return stream != nullptr ? stream : (call.per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY);
}

// A handler runs before a call, and may return what is to run after it.
using api_handler = after_call (*)(collector& tool, void* parameters, const api_call& call);

struct call_table
{
  struct row
  {
    api_handler handler;
    bool per_thread;
    bool may_issue; // It may give a stream work that waits for the host.
  };

  void add(Sanitizer_CallbackId call, bool per_thread, api_handler handler)
  {
    rows.at(call) = {handler, per_thread, false};
  }

  std::array<row, SANITIZER_CBID_DRIVER_API_SIZE> rows{};
};

template <class Action>
after_call on_success(Action action)
{
  return [action = std::move(action)](bool succeeded) mutable {
    if (succeeded)
    {
      action();
    }
  };
}

void add_gate_handlers(call_table& table);
void add_graph_handlers(call_table& table);
void add_launch_handlers(call_table& table);
void add_memory_handlers(call_table& table);
void add_node_handlers(call_table& table);
void add_ordering_handlers(call_table& table);
void add_other_stream_handlers(call_table& table);
void add_transfer_handlers(call_table& table);

} // namespace races

#define RACES_ON_CALL(number, parameters, per_thread, handler)                                         \
  table.add(number, per_thread, [](collector& tool, void* given, const api_call& call) -> after_call { \
    return (handler)(tool, *static_cast<parameters*>(given), call);                                    \
  }) // NOLINT(bugprone-macro-parentheses)

// `handler(tool, parameters, call)` gets the function's own parameter structure.
#define RACES_ON(function, handler) \
  RACES_ON_CALL(SANITIZER_CBID_DRIVER_API_##function, function##_params, false, handler)

// For a function that the sanitizer's headers have no structure for.
#define RACES_ON_BOTH_WITH(function, parameters, handler)                          \
  RACES_ON_CALL(SANITIZER_CBID_DRIVER_API_##function, parameters, false, handler); \
  RACES_ON_CALL(SANITIZER_CBID_DRIVER_API_##function##_ptsz, parameters, true, handler)

// Like RACES_ON, also for the variant that takes the null stream as the per-thread stream.
#define RACES_ON_BOTH(function, suffix, handler)                                          \
  RACES_ON_CALL(SANITIZER_CBID_DRIVER_API_##function, function##_params, false, handler); \
  RACES_ON_CALL(SANITIZER_CBID_DRIVER_API_##function##_##suffix, function##_##suffix##_params, true, handler)
