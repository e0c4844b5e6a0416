// The live blocks of caching allocators, and the memory that graphs have captured.

#pragma once

#include "../../../common/call_sites.h"
#include "../session/memory_map.h"
#include "../session/session.h"

namespace races
{

// A block, or one of the driver's allocations, from its allocation until it is freed.
struct lifetime
{
  byte_range range;
  memory_kind kind;
  id site;
  id allocator            = 0; // Its name.
  id stream               = 0; // 0 if it was allocated in a capture.
  bool has_default_stream = false;
  bool is_pooled          = false; // It is in a graph's pool, where blocks are freed and go on being used.
  std::optional<id> free_site{};
  bool may_be_pooled = false; // We have yet to ask.
  std::uint64_t size = 0; // What the program asked for.
  id number          = 0;
};

using lifetime_ptr = std::shared_ptr<lifetime>;

// Its functions take the session's lock.
class allocator_blocks
{
public:
  // Gives the model's number for a stream, or 0 if that is being captured. It calls the driver.
  using stream_lookup = std::function<id(CUstream stream, CUcontext context)>;

  allocator_blocks(session& state, memory_map& memory, call_sites& sites, stream_lookup number_of)
      : session_(state)
      , memory_(memory)
      , sites_(sites)
      , number_of_(std::move(number_of))
  {}

  // With `has_graph_pools`, the allocator keeps what it allocates during a capture for the graphs. `size` is what the
  // program asked for, or 0 if that is unknown.
  void add(byte_range block, std::uint64_t size, CUstream stream, const char* allocator, bool has_graph_pools);
  void remove(std::uint64_t address);

  // The program frees one of the driver's allocations.
  void end_allocation(std::uint64_t address);

  // That allocation is gone, by whichever call.
  void forget(byte_range allocation);

  // Nothing for an address that is in no allocation.
  std::optional<buffer> buffer_at(std::uint64_t address);

  // Null for memory that may rightly be freed and come back, or that is in no allocation.
  lifetime_ptr lifetime_at(std::uint64_t address);

  // For a graph node's memory, at the exit of the graph's launch. It may take the GIL, so the session is not locked.
  void ask_about_pools(const std::vector<lifetime_ptr>& captured);

  // Then tells the model of what has been freed, before the node's work.
  void tell_stale(const std::vector<lifetime_ptr>& captured, id launch_site);

  // Whether there would be anything to tell.
  bool has_stale(const std::vector<lifetime_ptr>& captured, id launch_site);

  std::atomic<int> open_captures{0};

private:
  buffer& cached_at(std::uint64_t address);
  void erase_blocks(byte_range range);
  [[nodiscard]] bool is_stale(const lifetime& captured, id launch_site) const;

  session& session_;
  memory_map& memory_;
  call_sites& sites_;
  stream_lookup number_of_;
  range_map<lifetime_ptr> blocks_;
  std::vector<buffer> by_start_{
    1U << 12U}; // Some of those, by a hash of their first address, which most pointers have.
  range_map<bool> graph_pools_; // Whole allocations.
  std::unordered_map<std::uint64_t, lifetime_ptr> captured_allocations_;
};

} // namespace races
