// What the model reports.

#pragma once

#include "operation.h"
#include "reasons.h"
#include "vector_clock.h"

#include <map>
#include <optional>

namespace races
{

struct wait_note
{
  id stream      = 0; // Where the event was recorded; 0 if it never was.
  id site        = 0;
  id record_site = 0;
};

struct node;
struct work;
using work_ptr = std::shared_ptr<const work>;

struct allocation
{
  byte_range range;
  memory_kind memory{};
  id site            = 0;
  std::uint64_t tick = 0;
  work_ptr freed_by;
  id allocator              = 0; // The name of the caching allocator whose block this is, or of the constant variable.
  id stream                 = 0; // The one in which that allocator hands out the block again.
  std::uint64_t returned_at = 0; // The tick at which the allocator took it back.
  std::uint64_t requested   = 0; // The size of the block's tensor, if that is known.
  id segment_of             = 0; // The name of the caching allocator that divides this allocation.
};

// The bounds of what one line of a kernel has touched.
struct line_bounds
{
  access bounds;
  id site;
};

// What few operations have.
struct work_details
{
  footprint host_flags; // Its writes that tell the host something.
  footprint partial_reads;
  footprint guesses; // With their likely parts, and those that are certain.
  std::vector<allocation> stale_blocks;
  std::vector<line_bounds> lines;
  std::shared_ptr<const node> grid_wait; // For the part of a kernel before its grid wait: what that waits for.
  std::shared_ptr<const node> chain; // The part of that before the kernel that it directly depends on.
};

// An operation that touches memory, as a report describes it.
struct work
{
  position place;
  work_kind kind{};
  id stream           = 0;
  id stream_name      = 0;
  id name             = 0;
  id range            = 0;
  id site             = 0;
  id graph_launch     = 0;
  id launch_site      = 0;
  id test             = 0;
  bool ends_with_test = false; // It is not a shared fixture's.
  store_inference inference{};
  std::uint64_t inferred_bytes = 0;
  std::uint64_t unseen_before  = 0;
  std::uint64_t earliest_start = 0;
  std::uint64_t signal_tick    = 0; // From when the host may know of its end through a flag; 0 if it cannot.
  bool writes_zeros            = false;
  bool follows_work            = false; // When it was issued, the host did not know its stream to be idle.
  std::uint16_t traits         = 0;
  footprint flags; // Its first atomic accesses, which later ones displace from shadow memory.
  std::shared_ptr<const std::vector<wait_note>> waits; // Its stream's latest wait for each other stream.
  std::shared_ptr<const vector_clock> clock; // What it follows in other chains. It may be null.
  std::shared_ptr<work_details> details;

  work_details& add_details()
  {
    return *(details = details ? details : std::make_shared<work_details>());
  }

  [[nodiscard]] bool is_host_access() const
  {
    return kind == work_kind::host || kind == work_kind::host_change || kind == work_kind::host_free;
  }
};

// A suppression matches both or neither.
inline bool same_origin(const work& one, const work& other)
{
  return one.site == other.site && one.name == other.name;
}

enum class hazard
{
  use_after_free,
  use_before_allocation,
  read_after_write,
  write_after_write,
  write_after_read
};

// Why a race is only possible.
enum class doubt
{
  none,
  inferred_store,
  kernel_flags,
  unseen_order,
  constant_read,
  not_reused,
  guessed_footprint,
  earlier_test
};

// Why the order of its stream does not hold for the second side.
enum class grid_wait_fault
{
  none,
  missing,
  late
};

struct conflict
{
  work_ptr first; // In the order of issue.
  work_ptr second;
  access_kind first_access{};
  access_kind second_access{};
  hazard type{};
  doubt reservation{};
  std::uint64_t address = 0;
  std::uint64_t bytes   = 0;
  std::optional<allocation> memory;
  bool has_certain_read = false; // Of constant memory.
  bool is_likely        = false; // It lies where a guessed footprint has been before.
  grid_wait_fault grid_wait{};
  bool through_chain = false; // A kernel between the two has let the second begin before it had waited itself.
  id kernel_site     = 0; // The line within the second side's kernel.
  std::vector<conflict> hidden{}; // With the earlier accesses that one side displaced, if those are kept.
  std::optional<allocation> later_memory{}; // The second side's block, if that is another one.
  bool is_reused = false; // The second side's block was handed out after the first side was issued.
  work_ptr next_use{}; // For a freed block: the first work that could have been given it.
};

// The first conflict from one call site to another, and how many there have been.
struct finding
{
  conflict example;
  std::uint64_t count = 0;
  std::size_t behind  = 0; // The number, from 1, of the finding that hides it. It matters if that one is suppressed.
};

struct totals
{
  std::uint64_t kernels        = 0;
  std::uint64_t marked_kernels = 0;
  std::uint64_t copies         = 0;
  std::uint64_t memsets        = 0;
  std::uint64_t graph_launches = 0;
  std::uint64_t host_transfers = 0;
  std::uint64_t streams        = 0;
  std::map<std::string, std::uint64_t> unchecked;
};

} // namespace races
