// Tells a library's queries for its own housekeeping from the program's, by who makes them.

#pragma once

#include "nccl.h"
#include "pytorch.h"

namespace races
{

// Its functions are for a call's entry and exit. They take the session's lock.
class housekeeping
{
public:
  housekeeping(session& state,
               const memory_map& memory,
               callers& stacks,
               call_sites& sites,
               host_watch& watch,
               const nccl& collectives,
               allocator_blocks& blocks)
      : session_(state)
      , memory_(memory)
      , callers_(stacks)
      , sites_(sites)
      , watch_(watch)
      , nccl_(collectives)
      , pytorch_(state, sites, watch, blocks)
  {}

  // For whom the current call allocates.
  memory_owner begin_allocation();
  void add_allocation(const live_allocation& made);

  void add_record(CUevent event);
  void add_wait(id stream);
  void forget(CUevent event);

  // A query of the event has succeeded. If that is housekeeping, this orders what it is for, and returns true.
  bool add_query(CUevent event);

  // Once for each thread that issues work or waits. What one knows is taken as known to all, which is a blind spot.
  void count_thread();

  // Whether the current call comes from one of NVIDIA's shared math libraries.
  bool is_in_math_library();

private:
  void reuse_cublas_memory(CUevent event);

  session& session_;
  const memory_map& memory_;
  callers& callers_;
  call_sites& sites_;
  host_watch& watch_;
  const nccl& nccl_;
  pytorch pytorch_;

  std::atomic<int> threads_{0};
  std::atomic<bool> has_libraries_{false}; // Until one has allocated, no stack is needed.
  std::set<std::uint64_t> cublas_allocations_;
  std::unordered_map<CUevent, byte_range> uploads_; // The source of the one that each event directly follows.
};

} // namespace races
