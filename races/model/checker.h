// The model: it takes a program's operations in the order of issue, and finds the races between them.

#pragma once

#include "cached_blocks.h"
#include "common_causes.h"
#include "gates.h"

#include <unordered_set>

namespace races
{

// At a cap, the checker takes all work so far as complete, and counts that among what was not checked.
struct memory_caps
{
  std::size_t shadow_bytes          = std::size_t{1} << 30U;
  std::size_t unfinished_operations = std::size_t{1} << 21U;
  std::size_t concurrent_chains     = 1024;
};

class checker
{
public:
  explicit checker(memory_caps caps = {});
  checker(const checker&)            = delete;
  checker& operator=(const checker&) = delete;

  // Throws std::invalid_argument if the operation makes no sense after those before it.
  void issue(operation op);

  // Checks at most about that many accesses of the operations that are ready for it. Returns whether some are left.
  bool check_ready(std::size_t most = ~std::size_t{0});

  void apply(operation op)
  {
    issue(std::move(op));
    check_ready();
  }

  // Also reports the accesses that a later one displaced, each as behind the finding of that one.
  void keep_displaced_accesses()
  {
    detector_.keep_displaced_accesses();
  }

  // Nothing more will be issued, so this opens the gates that are left, and checks what waits only for them.
  void finish();

  // Makes findings of the suspicions that no later launch has settled, since none may come.
  void report_suspicions()
  {
    report_suspicions_before(~std::uint64_t{0});
  }

  // Whether a race of this work has rested on a guess.
  [[nodiscard]] bool is_suspect(id site, id name) const
  {
    return suspicions_.has_involved(site, name);
  }

  // Whether the stream's next operation will follow that place.
  [[nodiscard]] bool next_follows(id stream, position place) const
  {
    return is_complete(place) || streams_.next_follows(stream, place);
  }

  // Of a stream that has work.
  [[nodiscard]] const vector_clock& clock_of(id stream)
  {
    return streams_.at(stream).last->clock;
  }

  // What the stream's next kernel would follow from its start, if it can overlap the last.
  [[nodiscard]] std::optional<vector_clock> overlap_of_next(id stream)
  {
    const std::optional<launch_overlap>& overlap = streams_.at(stream).overlap;
    const node_ptr start                         = overlap ? overlap->start : nullptr;
    vector_clock clock                           = graph_.host()->clock;
    clock.join((start ? start : graph_.host())->clock);
    return overlap ? std::optional{clock} : std::nullopt;
  }

  // Whether a stream may be held until the host, or another process, does something.
  [[nodiscard]] bool may_hold_a_stream() const
  {
    return gates_.any_closed() || (unseen_ && !graph_.host()->clock.covers(unseen_->clock));
  }

  // In the order in which they were found.
  [[nodiscard]] const std::vector<finding>& findings() const
  {
    return findings_;
  }

  [[nodiscard]] const std::vector<shared_wait>& shared_waits() const
  {
    return causes_.waits();
  }

  // The sites that have recorded or waited for an event, in the order of their first use.
  [[nodiscard]] const std::vector<id>& ordering_sites() const
  {
    return ordering_sites_;
  }

  // Whether the block that a finding names is still the same tensor's.
  [[nodiscard]] bool has_live_block(const conflict& pair) const;

  [[nodiscard]] const blind_spots& unchecked() const
  {
    return unchecked_;
  }

  [[nodiscard]] const totals& counts() const
  {
    return counts_;
  }

  // How many operations are not checked yet.
  [[nodiscard]] std::uint64_t in_flight() const
  {
    return in_flight_;
  }

  // Empty for an unknown name.
  [[nodiscard]] const std::string& text_of(id name) const;

  // The place of the latest work or gate.
  [[nodiscard]] position latest() const
  {
    return latest_;
  }

  // Whether the work at `place` has completed when the event has.
  [[nodiscard]] bool completes(id event, position place) const;

  // Whether the host knows that it has.
  [[nodiscard]] bool is_complete(position place) const
  {
    return graph_.host()->clock.covers(place);
  }

  // Whether the host knows that the event has completed.
  [[nodiscard]] bool host_knows(id event) const;

  [[nodiscard]] id stream_of(id event) const
  {
    return streams_.stream_of(event);
  }

  [[nodiscard]] bool is_closed(id gate) const
  {
    return gates_.is_closed(gate);
  }

  // Whether the stream's latest work waits for a gate that has not been opened.
  [[nodiscard]] bool is_gated(id stream);
  [[nodiscard]] bool is_event_gated(id event) const;
  [[nodiscard]] bool is_gated(position place) const;

  // Whether a programmatic event makes the stream's next kernel a dependent launch.
  [[nodiscard]] bool awaits_dependent(id stream)
  {
    const std::optional<launch_overlap>& overlap = streams_.at(stream).overlap;
    return overlap && overlap->is_required;
  }

  [[nodiscard]] bool is_checked(position place) const
  {
    return graph_.unfinished_at(place) == nullptr;
  }

  // Whether a kernel that may be waiting for the host has yet to give its footprint.
  [[nodiscard]] bool has_polling_kernels() const
  {
    return polling_kernels_ != 0;
  }

  // The accesses within the range by the checked operations whose end the host cannot know of.
  [[nodiscard]] footprint unknown_to_host(byte_range range) const;

private:
  // A kernel whose footprint is to come.
  struct running_kernel
  {
    node_ptr whole;
    node_ptr early; // Its part before the grid wait, if that may overlap earlier work.
  };

  node_ptr append(id stream);
  void add_task(node& fresh, const operation& op, work_kind kind);
  node_ptr add_work(const operation& op, work_kind kind);
  running_kernel add_kernel(const operation& op);
  void release(const running_kernel& kernel);
  void add_early_part(operation& op);
  void add_stale_block(const operation& op);
  void settle();
  void issue_work(operation& op);
  void add_footprint(operation& op);
  void set_footprint(const running_kernel& kernel, operation& op);
  void report_suspicions_before(std::uint64_t time);
  void add_gate(const operation& op);
  void allocate(const operation& op);
  void free(const operation& op);
  void host_wait(const node_ptr& completed);
  void allocate_block(const operation& op);
  void add_unchecked(const operation& op);
  void check(const node_ptr& ready);
  void find_blocks(conflict& pair) const;
  std::size_t add_finding(conflict pair, std::size_t behind);
  void dispatch(operation& op);
  void forget_history(reason cap);

  memory_caps caps_;
  totals counts_;
  blind_spots unchecked_{counts_};
  dependency_graph graph_;
  streams streams_{graph_};
  allocations memory_;
  gates gates_{graph_, memory_, counts_};
  host_signals signals_{graph_, memory_};
  detector detector_{memory_, signals_, unchecked_};
  cached_blocks blocks_{graph_, streams_, detector_, signals_};
  suspicions suspicions_;
  common_causes causes_;
  node_ptr unseen_; // It follows the waits and host nodes whose ends we are not told of.
  std::unordered_map<id, running_kernel> awaited_footprints_;
  std::size_t polling_kernels_ = 0;
  std::vector<allocation> stale_blocks_; // Those of the next work.
  std::set<std::pair<id, id>> racing_origins_; // The site and the name of each certain finding's first side.
  std::unordered_map<id, std::string> names_;
  std::vector<finding> findings_;
  std::map<std::array<id, 7>, std::size_t> finding_by_sites_;
  std::vector<id> ordering_sites_;
  std::unordered_set<id> has_ordered_;
  position latest_;
  id test_                      = 0;
  bool ends_with_test_          = false;
  std::uint64_t in_flight_      = 0;
  std::uint64_t works_checked_  = 0;
  std::size_t accesses_checked_ = 0;
  std::size_t next_upkeep_      = 0;
  bool host_has_waited_         = false;
};

} // namespace races
