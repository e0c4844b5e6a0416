// What the preloaded library tells the collector, once that has attached to the process.

#pragma once

#include <atomic>
#include <cstddef>

namespace races
{

struct preload_hooks
{
  // Before a system call that is given this buffer, and after it if the first returned true. `caller` is its return
  // address.
  bool (*begin_io)(const void* buffer, std::size_t size, bool writes_buffer, const void* caller);
  void (*end_io)(const void* buffer, std::size_t size);

  // Before the program frees or unmaps memory. The first is quick, and false for most of it.
  bool (*may_be_in_use)(const void* memory);
  void (*before_free)(const void* memory, std::size_t size, const void* caller);

  // The program has set its own handler of SIGSEGV or SIGTRAP.
  void (*handler_changed)();

  // The process ends without its exit handlers.
  void (*before_exit)();
};

} // namespace races

extern "C" [[gnu::visibility("default")]] std::atomic<const races::preload_hooks*> cuda_events_races_hooks;
