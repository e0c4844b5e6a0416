// Finds the host's accesses to memory that a copy is still using.
//
// A download's pages are protected, and so are the whole pages of an upload's source, so that an access faults at its
// line. The ends of an upload's source are saved, and compared when the host learns that the upload is over. Wherever
// a correct program might touch the memory before we know that it may, the watch is dropped and counted.

#pragma once

#include "../../model/max_tree.h"
#include "../session/memory_map.h"
#include "fault_signals.h"
#include "page_protection.h"

namespace races
{

// Its functions take the session's lock.
class host_watch
{
public:
  static constexpr std::size_t most_watches = 1U << 20U;

  host_watch(
    session& state, const settings& options, const memory_map& memory, call_sites& sites, page_protection& pages)
      : session_(state)
      , options_(options)
      , memory_(memory)
      , sites_(sites)
      , pages_(pages)
  {}

  // With the preloaded library, we can protect a page that a correct program uses.
  void allow_shared_pages()
  {
    can_share_pages_ = options_.host_reads == "all";
  }

  [[nodiscard]] bool can_share_pages() const
  {
    return can_share_pages_;
  }

  // False while a graph's host node may run.
  bool can_watch();

  // For the copy that the stream was just given.
  void watch_upload(id stream, byte_range source);
  void watch_download(id stream, byte_range target);

  // The latest work may write this pinned memory.
  void add_gpu_write(byte_range range);

  // The stream has been given host code that we cannot follow, which may use any memory.
  void add_host_node(id stream);

  // These report what has changed.
  void end_watches_before(id event);
  void end_watches_in(byte_range range);

  // A library hands out the range again, now that the event has completed. Also tells the model.
  void reuse(byte_range range, id event);

  void drop_watches_before(id event);
  void drop_watches_in(byte_range range);
  void drop_uploads_in(byte_range range);

  // The host accesses the range. The second returns the bytes for which that is too early, and ends their watches.
  [[nodiscard]] bool is_too_early(byte_range range, bool is_write);
  footprint end_violated_watches(byte_range range, bool is_write);

  [[nodiscard]] bool is_one_download(byte_range range) const;
  [[nodiscard]] bool has_download_near(byte_range range) const;

  // The host accesses other data on a download's page. If that goes on for too long, the page is given up.
  void count_neighbour(const page_fault& fault);

  // The protected pages of the watches that have this address among them.
  byte_range pages_near(std::uint64_t address);

private:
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
    model_event gated{}; // The download, if it was issued behind a closed gate.
    int steps_left = 20'000; // Each access to a neighbour costs two signals.
  };

  using watch_numbers = std::vector<id>;

  template <class Predicate>
  [[nodiscard]] watch_numbers overlapping(byte_range range, Predicate matches) const;
  [[nodiscard]] watch_numbers overlapping(byte_range range) const;
  [[nodiscard]] watch_numbers uploads_in(byte_range range) const;
  [[nodiscard]] watch_numbers violated_by(byte_range range, bool is_write) const;
  [[nodiscard]] watch_numbers completed_by(id event) const;
  [[nodiscard]] byte_range pages_of_its_own(byte_range range) const;
  [[nodiscard]] byte_range pages_for_download(byte_range target) const;

  void start(watch fresh);
  watch remove(id number);
  void drop(const watch_numbers& numbers);
  void end(const watch_numbers& numbers);
  void add_changes(footprint& changes, const snapshot& before);

  session& session_;
  const settings& options_;
  const memory_map& memory_;
  call_sites& sites_;
  page_protection& pages_;
  bool can_share_pages_ = false;

  std::unordered_map<id, watch> watches_;
  max_tree<interval_key, id> by_address_;
  std::set<std::tuple<std::size_t, std::uint64_t, id>> by_place_;
  std::set<std::uint64_t> abandoned_pages_; // Shared ones that have a lock, or whose other data is busy.

  range_map<position> gpu_writes_;
  std::size_t writes_after_sweep_ = 0;
  std::map<std::size_t, position> host_nodes_; // The latest of each chain.
};

} // namespace races
