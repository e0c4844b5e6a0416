// Makes NCCL's collectives ordinary work on the user's buffers.
//
// NCCL orders the use of its own memory through flags, with its peers and its proxy threads, so that memory is exempt.

#pragma once

#include "../../../common/callers.h"
#include "../session/memory_map.h"
#include "../session/session.h"

namespace races
{

inline bool is_nccl(const caller& function)
{
  return function.is_in("libnccl.");
}

// Whether these callers allocate for NCCL's own use. Memory from ncclMemAlloc is the user's.
bool allocates_for_nccl(const caller_list& stack);

bool is_collective(std::string_view kernel);

// Its functions take the session's lock.
class nccl
{
public:
  nccl(session& state, const memory_map& memory)
      : session_(state)
      , memory_(memory)
  {}

  void add_allocation(const live_allocation& made);

  [[nodiscard]] bool is_in_use() const
  {
    return is_in_use_;
  }

  // NCCL prepares the memory at the address for a peer or a network card.
  void add_shared_buffer(std::uint64_t address);

  // It needs the session's lock.
  [[nodiscard]] bool owns(std::uint64_t address) const
  {
    return is_in_use_ && own_.find(address) != nullptr;
  }

  void remove_own_memory(footprint& accesses) const;

  // Takes the footprint of a collective's kernel, without NCCL's own memory. Returns whether all its buffers were seen.
  bool keep_buffers(footprint& accesses, CUcontext context);

  // Whether a peer or a network card may access the user's buffers.
  [[nodiscard]] bool shares_buffers() const
  {
    return shares_buffers_;
  }

private:
  session& session_;
  const memory_map& memory_;
  range_map<bool> own_; // It stays after a free, since footprints come late.
  std::atomic<bool> is_in_use_{false};
  bool shares_buffers_ = false;
};

} // namespace races
