// Finds the function that one of ours stands in front of.

#pragma once

#include "hooks.h"

#include <dlfcn.h>

namespace races
{

inline void* next_function(std::atomic<void*>& known, const char* name)
{
  if (known.load(std::memory_order_relaxed) == nullptr)
  {
    known.store(dlsym(RTLD_NEXT, name), std::memory_order_relaxed);
  }
  return known.load(std::memory_order_relaxed);
}

} // namespace races

// Declares `races_NAME`, which the linker knows as NAME, and `next_NAME()`. The second is looked up when the library
// loads, since that is not safe in a signal handler, or at a call that comes earlier still.
// NOLINTBEGIN(bugprone-macro-parentheses): The arguments are parts of a declaration.
#define RACES_INTERPOSE(result, name, ...)                                                \
  extern "C" [[gnu::visibility("default")]] result races_##name(__VA_ARGS__) asm(#name);  \
  static decltype(&races_##name) next_##name()                                            \
  {                                                                                       \
    static std::atomic<void*> known{nullptr};                                             \
    return reinterpret_cast<decltype(&races_##name)>(races::next_function(known, #name)); \
  }                                                                                       \
  [[gnu::constructor]] static void find_##name()                                          \
  {                                                                                       \
    next_##name();                                                                        \
  }                                                                                       \
  result races_##name(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)
