// How a driver call is defined: serve("cuName", [](its parameters) { ... }), with the signature of CUDA 12.0.
#pragma once

#include "model.h"

#include <initializer_list>
#include <type_traits>

namespace sim
{
//! "cuName" of "cuName_v2". It is never freed.
const char* without_version(const char* name);
void add_symbol(const char* name, void* function);

//! Takes the lock, logs the call, fails it if a test asked for that, and turns what the body throws into a status.
CUresult dispatch(const char* name,
                  std::initializer_list<std::uint64_t> arguments,
                  CUresult (*body)(const void*),
                  const void* closure);

template <class Argument>
std::uint64_t as_word([[maybe_unused]] const Argument& argument)
{
  if constexpr (std::is_pointer_v<Argument>)
  {
    return reinterpret_cast<std::uintptr_t>(argument);
  }
  else if constexpr (std::is_class_v<Argument>)
  {
    return 0;
  }
  else
  {
    return static_cast<std::uint64_t>(argument);
  }
}

template <class Lambda, class Result, class... Arguments>
void serve_as(const char* name, Lambda lambda, Result (Lambda::*)(Arguments...) const)
{
  static Result (*const body)(Arguments...) = lambda;
  static const char* const served_name      = without_version(name);
  CUresult (*const entry)(Arguments...)     = [](Arguments... arguments) {
    const auto bound = [&] {
      if constexpr (std::is_void_v<Result>)
      {
        body(arguments...);
        return CUDA_SUCCESS;
      }
      else
      {
        return body(arguments...);
      }
    };
    const auto call = [](const void* closure) { return (*static_cast<decltype(&bound)>(closure))(); };
    return dispatch(served_name, {as_word(arguments)...}, call, &bound);
  };
  add_symbol(name, reinterpret_cast<void*>(entry));
}

template <class Lambda>
void serve(const char* name, Lambda lambda)
{
  serve_as(name, lambda, &Lambda::operator());
}

void serve_contexts();
void serve_streams();
void serve_events();
void serve_capture();
void serve_graphs();
void serve_memory();
void serve_kernels();

//! An environment variable's value as a number.
int setting(const char* name, int otherwise);
} // namespace sim
