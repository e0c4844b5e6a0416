// How a driver function is defined, and how it reaches the subscribed tool.
//
// One lock guards all state. Every function holds it, except while it waits or delivers a callback.

#pragma once

#include <sanitizer.h>

struct CUstreamCigCaptureParams; // The parameter structures are newer than cuda.h.
#include <generated_cuda_meta.h>

#include <atomic>
#include <mutex>
#include <string_view>

namespace scripted
{

// State that other threads can still reach while the process exits.
template <class State>
State& global()
{
  static State& state = *new State;
  return state;
}

// Whether CUDA_EVENTS_SCRIPT, a list with commas, holds VERB:NAME. The verbs are:
//
//   fail:FUNCTION    That function of the driver or the sanitizer fails. Its name includes any version suffix.
//   fault:KERNEL     That kernel faults, which fails its context.
//   full:KERNEL      That kernel finds the table of footprints full.
//   list:callbacks   cuInit prints the number of each driver function whose callback is enabled.
bool is_scripted(std::string_view verb, std::string_view name);

// Calls the subscriber, if it has enabled this callback.
void deliver(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data);

void list_enabled_callbacks();

// If the thread has no context, the first returns null and the second throws.
CUcontext current_context();
CUcontext required_context();

// A driver function fails by throwing its status.
inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE)
{
  if (!condition)
  {
    throw CUresult{otherwise};
  }
}

// Set at exit, before the exit handlers and destructors that are older than cuInit run. Every call fails from then on.
inline std::atomic<bool> is_shut_down{false};

// Runs `body` between the two API callbacks. It sees what the first has changed in the parameters.
CUresult run_call(Sanitizer_CallbackId number, const char* name, void* parameters, void (*body)(const void*));

template <class Function, class... Arguments>
CUresult entry_point(Arguments... arguments)
{
  typename Function::parameters given{arguments...};
  return run_call(Function::number, Function::text, &given, [](const void* changed) {
    Function::body(*static_cast<const typename Function::parameters*>(changed));
  });
}

} // namespace scripted

// Defines a driver function by a body that gets its parameter structure as `given`. The exported symbol is an indirect
// function, so that its signature can be taken from cuda.h rather than repeated.
#define SCRIPTED_FUNCTION(name) SCRIPTED_VERSIONED_FUNCTION(name)

// NOLINTBEGIN(bugprone-macro-parentheses): The argument is a name to declare.
#define SCRIPTED_VERSIONED_FUNCTION(name)                                            \
  struct name##_function                                                             \
  {                                                                                  \
    using parameters                             = name##_params;                    \
    static constexpr Sanitizer_CallbackId number = SANITIZER_CBID_DRIVER_API_##name; \
    static constexpr const char* text            = #name;                            \
    static void body(const parameters& given);                                       \
  };                                                                                 \
  extern "C" decltype(&::name) resolve_##name()                                      \
  {                                                                                  \
    return &scripted::entry_point<name##_function>;                                  \
  }                                                                                  \
  extern "C" [[gnu::ifunc("resolve_" #name)]] decltype(::name) name;                 \
  void name##_function::body([[maybe_unused]] const parameters& given)
// NOLINTEND(bugprone-macro-parentheses)
