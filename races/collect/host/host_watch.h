// Finds the host's accesses to pinned memory that a copy is still using.
//
// Whole pages of a copy are protected, so that an access faults at its line. The ends of an upload's source are saved,
// and compared when the host learns that the upload is over. Wherever a correct program might touch the memory, or
// hand it to a system call, before we know that it may, the watch is dropped and counted.

#pragma once

#include "../session/memory_map.h"
#include "page_guard.h"

#include <list>

namespace races
{

struct snapshot
{
  byte_range range;
  std::string bytes;
};

struct watch
{
  position place;
  bool is_download;
  byte_range range;
  byte_range pages; // The protected ones.
  std::vector<snapshot> saved{};
  int steps_left = 1000; // Each access to a neighbour costs two signals.
};

class host_watch
{
public:
  host_watch(session& state, const settings& options, const memory_map& memory, call_sites& sites)
      : session_(state)
      , options_(options)
      , memory_(memory)
      , sites_(sites)
  {}

  // For the copy that the stream was just given.
  void watch_upload(id stream, byte_range source);
  void watch_download(id stream, byte_range target);

  // The latest work may write this pinned memory.
  void add_gpu_write(byte_range range);
  void add_kernel_footprint(const footprint& accesses);

  // The stream has been given host code that we cannot follow, which may use any memory.
  void add_host_node(id stream);

  // These two report what has changed.
  void end_watches_before(id event);
  void end_watches_in(byte_range range);

  void drop_watches_before(id stream);
  void drop_all_watches();

  // Without the lock, for the child of a fork and for the end of checking.
  void unprotect_everything();

  bool guards(std::uint64_t address);
  bool end_watches_that_forbid(std::uint64_t address, bool is_write);

  // For an access to a neighbour. Returns whether its page is still protected.
  bool allow_step(std::uint64_t address, bool can_step);
  void restore_protection(byte_range pages);

private:
  bool is_known(position place);
  template <class Predicate>
  std::list<watch> take_watches(Predicate matches);
  template <class Predicate>
  void drop_watches(Predicate matches);
  template <class Predicate>
  void end_watches(Predicate matches);
  std::vector<position>& pending_host_nodes();
  bool can_watch(id stream);
  void start(watch fresh);

  session& session_;
  const settings& options_;
  const memory_map& memory_;
  call_sites& sites_;
  std::list<watch> watches_;
  range_map<position> gpu_writes_;
  std::size_t writes_after_sweep_ = 0;
  std::vector<position> host_nodes_;
};

// False if the memory cannot be read. It never faults.
bool read_host_memory(byte_range range, void* bytes);

} // namespace races
