// Notices when the host looks at pinned memory in which a stream writes a word for it.
//
// Only then can the host have learned from the word that earlier work is over. Where we cannot protect the memory, we
// assume that the host does look.

#pragma once

#include "host_watch.h"

namespace races
{

// Its functions take the session's lock.
class flag_watch
{
public:
  flag_watch(session& state, const memory_map& memory, page_protection& pages, host_watch& copies)
      : session_(state)
      , memory_(memory)
      , pages_(pages)
      , copies_(copies)
  {}

  // The stream's latest work writes the word.
  void add_setter(id stream, std::uint64_t address);

  // The stream's write that the event follows is done. Returns true if the host has not looked at that memory yet. The
  // event is then kept for `touch` to return.
  bool keep_unseen(std::uint64_t address, id event);

  // The host accesses the range, which ends the watch. Returns the writes of words that it may now see.
  std::vector<model_event> touch(byte_range range);

  void end_completed_watches();
  void forget(byte_range range);

private:
  struct watched_memory
  {
    byte_range range;
    model_event setters{};
    model_event unseen_words{};
  };

  using iterator = std::map<std::uint64_t, watched_memory>::iterator;

  iterator find(std::uint64_t address);
  iterator start(std::uint64_t address);
  iterator stop(iterator at);

  session& session_;
  const memory_map& memory_;
  page_protection& pages_;
  host_watch& copies_;
  std::map<std::uint64_t, watched_memory> watched_; // By the end of the allocation.
  range_map<bool> polled_; // Allocations with words that the host has looked at.
};

} // namespace races
