// Finds the host's accesses to managed or pinned memory that a kernel is still using.
//
// An allocation is protected from a launch that may use it until the host knows of that launch's end. Which bytes the
// kernel touches is known only afterwards, so the host's first access waits for that. The pages that the kernel did not
// touch are then opened as the host comes to them. A kernel may be waiting for the host, though, so while one can be,
// the host's accesses are told to the model one by one instead.

#pragma once

#include "../footprints/reader.h"
#include "host_watch.h"
#include "watched_pages.h"

namespace races
{

// Its functions take the session's lock.
class kernel_watch
{
public:
  kernel_watch(
    session& state, const memory_map& memory, footprint_reader& reader, page_protection& pages, host_watch& copies)
      : session_(state)
      , memory_(memory)
      , reader_(reader)
      , pages_(pages)
      , copies_(copies)
  {}

  // Before work is issued that has these pointers. A kernel, which has a name, may reach further. Returns the
  // allocations that are watched for it, in ascending order, which are then given to `add_user`.
  std::vector<byte_range>
  watch(const std::vector<std::uint64_t>& pointers, id kernel = 0, bool may_follow_pointers = false);
  void add_user(const std::vector<byte_range>& watched, position place);

  void add_footprint(const pending_kernel& kernel, const footprint& accesses);

  void end_completed_watches();

  // The host may do anything to the memory from now on.
  void forget(byte_range range);

  // The same for memory that is freed.
  void remove(byte_range range);

  // The same for all of it, which is counted.
  void give_up_all();

  // The host is about to access the range. This may wait for kernels. Returns whether the model must be told.
  bool must_tell(byte_range range, bool is_write);
  void tell(const access& touched, work_kind kind, id site);

  // Whether finished work has written all of the range.
  [[nodiscard]] bool is_one_result(byte_range range) const;

  // After those, for an access that has faulted. Its page stays protected only if the access is to be stepped over.
  void let_pass(const page_fault& fault);

  // The pages of the watches that have this address among them.
  [[nodiscard]] byte_range pages_near(std::uint64_t address) const;

private:
  using duration = std::chrono::steady_clock::duration;

  // What has happened to an allocation since the latest launch.
  struct host_use
  {
    std::set<std::uint64_t> told_reads{};
    int told               = 0;
    int repeats            = 0;
    int steps              = 0;
    std::uint64_t latest   = 0; // The address of the latest access.
    std::uint64_t window   = 1U << 20U; // How far pages are opened at a time.
    std::uint64_t given_up = 0; // The bytes that were opened last for being busy.
    std::optional<range_map<bool>> used{}; // The pages that finished work has touched, and whether it wrote them.
  };

  struct watched_memory
  {
    byte_range range;
    bool is_managed;
    watched_pages pages;
    std::map<std::size_t, std::uint64_t> users{}; // The latest tick of each chain.
    host_use use{};
  };

  // The allocations that a kernel has used without a pointer among its arguments.
  using reach = std::set<std::uint64_t>;

  bool start(const live_allocation& memory);
  std::vector<watched_memory*> forbidding(byte_range range, bool is_write);
  [[nodiscard]] bool is_checked(const watched_memory& memory) const;
  [[nodiscard]] bool has_conflict(byte_range range, bool is_write) const;
  void wait_for_users(byte_range range, bool is_write);
  bool open_unused(watched_memory& memory, byte_range page, bool is_write);
  bool can_step_on(watched_memory& memory, byte_range page);
  void give_up(watched_memory& memory, byte_range pages);

  session& session_;
  const memory_map& memory_;
  footprint_reader& reader_;
  page_protection& pages_;
  host_watch& copies_;
  managed_cuts cuts_;
  std::map<std::uint64_t, watched_memory> watched_; // By the end of the allocation.
  std::unordered_map<id, reach> reaches_; // Of the kernels that have given a footprint, by name.
  std::optional<position> stuck_; // Work that we have waited for in vain.
  std::map<std::uint64_t, int> steps_on_pages_; // Beyond a few for each launch.
  std::set<std::uint64_t> lock_pages_; // They are held open.
  duration patience_with_polling_ = std::chrono::milliseconds{200};

  // What may still be spent. Each launch adds to these, so that the cost stays in proportion.
  std::int64_t steps_left_  = 20'000;
  std::size_t guesses_left_ = 16'384;
  std::int64_t bytes_left_  = std::int64_t{64} << 30U;
};

} // namespace races
