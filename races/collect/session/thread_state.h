// All that the collector keeps for one thread.

#pragma once

#include "../../model/access.h"

#include <cuda.h>

#include <array>
#include <cstdint>
#include <functional>

namespace races
{

struct kernel_launch;
struct graph_launch;

// What is to be done when a driver call returns.
using after_call = std::function<void(bool succeeded)>;

// Who made an allocation for their own use.
enum class memory_owner
{
  program,
  nccl,
  cublas
};

// What a call tells of the allocation that the driver announces during it.
struct allocation_call
{
  memory_owner owner;
  CUcontext context; // Null if the memory need not be the current context's.
  std::size_t requested_bytes; // Of a pinned allocation that we have enlarged.
};

// It has no destructor, since a thread may make calls while its thread-local objects are destroyed.
struct thread_state
{
  bool in_collector; // Callbacks that the collector causes itself are ignored.
  bool has_worked; // It has issued work, or waited for some.
  bool is_counted;
  std::uint64_t site; // That of its current call, once something has asked for it.

  int call_depth; // How many driver calls that have a handler the thread is in.
  after_call* after_current_call;
  kernel_launch* current_kernel;
  graph_launch* current_graph;
  allocation_call allocation;
  bool has_open_pages; // For the driver, until the call returns.

  bool in_pinned_allocator;
  std::size_t requested_bytes; // Of the block that PyTorch's device allocator is finding.
  bool is_issuing; // It is in a call that gives a stream work which may wait for the host.
  std::uint64_t allocating_stream; // The model's number for that of its latest block.
  int cupy_lookups; // How often it has looked for CuPy among its callers.
  byte_range latest_upload; // Empty once the thread has made another transfer, or recorded an event.

  static constexpr int deepest_range = 32;
  std::array<std::array<char, 128>, deepest_range> range_names;
  int range_depth;

  std::array<std::uint64_t, 2> retried_fault; // Its address, and how often protection had changed by then.
  std::array<std::uint64_t, 2> stepped_addresses;
  const std::function<void()>* large_stack_action;
};

inline thread_state& this_thread()
{
  thread_local thread_state state{};
  return state;
}

inline bool in_handled_call()
{
  return this_thread().call_depth != 0;
}

} // namespace races
