// How the collector's parts ask to be told of driver calls.

#pragma once

#include "libraries.h"
#include "session.h"

struct CUstreamCigCaptureParams; // The parameter structures are newer than our cuda.h.
#include <generated_cuda_meta.h>

#include <functional>

namespace races
{

struct api_call
{
  CUcontext context; // The thread's current one.
  bool per_thread; // What the null stream means.
};

// A handler runs before a call, and may return one of these to run after it.
using after_call  = std::function<void(bool succeeded)>;
using api_handler = after_call (*)(void* parameters, const api_call& call);

void on_api(Sanitizer_CallbackId call, bool per_thread, api_handler handler);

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

// How many driver calls that have a handler the thread is in.
inline thread_local int call_depth = 0;

inline bool in_handled_call()
{
  return call_depth != 0;
}

// Runs `action` as the collector's own work. A failure is reported, and ends the checking but not the program.
void guarded(const std::function<void()>& action) noexcept;

void watch_graphs();
void watch_launches();
void watch_memory();
void watch_ordering();
void watch_streams();
void watch_transfers();
void watch_gates();
void watch_node_sites();

} // namespace races

#define RACES_ON_CALL(number, parameters, per_thread, handler)                     \
  on_api(number, per_thread, [](void* given, const api_call& call) -> after_call { \
    return (handler)(*static_cast<parameters*>(given), call);                      \
  }) // NOLINT(bugprone-macro-parentheses)

// `handler(parameters, call)` gets the function's own parameter structure.
#define RACES_ON(function, handler) \
  RACES_ON_CALL(SANITIZER_CBID_DRIVER_API_##function, function##_params, false, handler)

// The same, also for the variant that takes the null stream as the per-thread stream.
#define RACES_ON_BOTH(function, suffix, handler)                                          \
  RACES_ON_CALL(SANITIZER_CBID_DRIVER_API_##function, function##_params, false, handler); \
  RACES_ON_CALL(SANITIZER_CBID_DRIVER_API_##function##_##suffix, function##_##suffix##_params, true, handler)
