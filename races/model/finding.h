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

// An operation that touches memory, as a report describes it.
struct work
{
  position place;
  work_kind kind{};
  id stream       = 0;
  id stream_name  = 0;
  id name         = 0;
  id range        = 0;
  id site         = 0;
  id graph_launch = 0;
  id launch_site  = 0;
  store_inference inference{};
  std::uint64_t inferred_bytes = 0;
  std::uint64_t unseen_before  = 0;
  std::uint64_t earliest_start = 0;
  std::uint64_t signal_tick    = 0; // From when the host may know of its end through a flag; 0 if it cannot.
  bool writes_zeros            = false;
  footprint flags; // Its first atomic accesses, which later ones displace from shadow memory.
  std::shared_ptr<const std::vector<wait_note>> waits; // Its stream's latest wait for each other stream.
};

using work_ptr = std::shared_ptr<const work>;

// A suppression matches both or neither.
inline bool same_origin(const work& one, const work& other)
{
  return one.site == other.site && one.name == other.name;
}

struct allocation
{
  byte_range range;
  memory_kind memory{};
  id site            = 0;
  std::uint64_t tick = 0;
  work_ptr freed_by;
};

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
  unseen_order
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
  std::vector<conflict> hidden{}; // With the earlier accesses that one side displaced, if those are kept.
};

// The first conflict between two call sites, and how many there have been.
struct finding
{
  conflict example;
  std::uint64_t count = 0;
  std::size_t behind  = 0; // The number, from 1, of the finding that hides it. It matters if that one is suppressed.
};

struct totals
{
  std::uint64_t kernels        = 0;
  std::uint64_t copies         = 0;
  std::uint64_t memsets        = 0;
  std::uint64_t graph_launches = 0;
  std::uint64_t host_transfers = 0;
  std::uint64_t streams        = 0;
  std::map<std::string, std::uint64_t> unchecked;
};

} // namespace races
