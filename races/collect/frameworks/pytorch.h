// PyTorch's housekeeping: its two caching allocators, and the watchdog of its NCCL process groups.
//
// Each polls events to learn when memory can be used again. The program learns nothing from that, so such a query
// orders only the blocks that it is for. We follow the blocks through a few of PyTorch's functions, with no build
// against it. If one is missing, the queries count as the program's own.

#pragma once

#include "../../../common/callers.h"
#include "../driver/driver.h"
#include "../host/host_watch.h"
#include "../session/session.h"
#include "allocator_blocks.h"

namespace races
{

// Its functions take the session's lock.
class pytorch
{
public:
  pytorch(session& state, call_sites& sites, host_watch& watch, allocator_blocks& blocks)
      : session_(state)
      , sites_(sites)
      , watch_(watch)
      , blocks_(blocks)
  {}

  // For each allocation from the driver, since PyTorch's allocators make one before they have anything to recycle.
  void attach_if_among(const caller_list& stack);

  [[nodiscard]] bool follows_blocks() const
  {
    return follows_blocks_;
  }

  // These take the callers of a record, of a stream's wait, and of a query that has succeeded.
  void add_record(const caller_list& stack, CUevent event);
  void add_wait(const caller_list& stack, id stream);

  // Returns whether the query is housekeeping.
  bool add_query(const caller_list& stack, CUevent event);

  // The stream is missing if this version of PyTorch does not tell it.
  void block_allocated(byte_range block, std::optional<CUstream> stream);
  void block_freed(byte_range block);
  void pinned_block_allocated(byte_range block);

private:
  session& session_;
  call_sites& sites_;
  host_watch& watch_;
  allocator_blocks& blocks_;
  std::atomic<bool> has_tried_blocks_{false};
  std::atomic<bool> has_tried_pinned_blocks_{false};
  std::atomic<bool> follows_blocks_{false};
  std::atomic<bool> follows_pinned_blocks_{false};

  // While it frees a block, the allocator records an event in each stream that `record_stream` named.
  std::map<const thread_state*, std::vector<CUevent>> events_of_next_free_;
  std::set<CUevent> events_with_a_block_;
  model_event other_allocator_events_; // Those that a capture put off.
  model_event pinned_allocator_events_;

  // A process group keeps the tensors of an asynchronous collective until the watchdog has seen its end. For each
  // stream in which those run, this is how far it has seen.
  std::map<id, model_event> finished_collectives_;
};

} // namespace races
