// What the marked launches of one kernel from one call site have shown, and whether the next one needs marking.

#pragma once

#include "pointer_uses.h"

#include <set>

namespace races
{

// What a marked launch has done.
struct observed_launch
{
  pointer_uses uses;
  store_inference inference;
  bool has_unknown_maps;
  bool has_system_stores;
  bool has_unseen_buffers; // It is a collective whose buffers were not all seen.
  std::uint64_t bytes = 0; // That it has touched.
};

class launch_history;
using history_ptr = std::shared_ptr<launch_history>;

struct predicted_footprint
{
  footprint accesses;
  store_inference inference;
  bool has_inferred_stores;
  bool has_unknown_maps;
  bool has_unseen_buffers;
  bool is_same; // An earlier launch had all the same inputs to its footprint.
  std::vector<std::uint64_t> shared; // Its pointers to memory that the host can access.
  std::vector<pointer_argument> pointers{}; // All that it may use.
  history_ptr history{};
};

enum class pointer_role
{
  unknown, // No footprint has come yet.
  unused,
  reads,
  writes
};

class launch_history
{
public:
  // `seed` spreads the spot checks of different histories.
  launch_history(std::uint64_t seed, std::uint16_t traits, footprint_inputs inputs)
      : inputs_(std::move(inputs))
      , random_(seed)
      , traits_(traits)
  {}

  // Nothing if the launch is to be marked. It counts as one of the history's launches. A spot check that is due waits
  // for a launch that `takes_spot_check`. `now` counts the launches of all histories.
  std::optional<predicted_footprint>
  predict(const kernel_arguments& arguments, std::uint64_t now, bool takes_spot_check);

  void learn(const kernel_arguments& arguments, const observed_launch& seen);

  [[nodiscard]] pointer_role role_of(std::uint32_t word) const;

  [[nodiscard]] bool is_probably_stale(const pointer_argument& pointer) const
  {
    return pointer.may_be_stale && role_of(pointer.word) == pointer_role::unused;
  }

  // Whether launches are being marked only because the footprints of earlier ones have yet to come.
  [[nodiscard]] bool awaits_footprints() const;

  [[nodiscard]] bool is_always_marked() const
  {
    return !is_predictable || has_partner;
  }

  // Another stream also uses this pointer's buffers from that site, so a missing wait must not meet a guess.
  void add_handover(std::uint32_t word, id site)
  {
    handed_over_.emplace(word, site);
  }

  // An estimate of the memory in use.
  [[nodiscard]] std::size_t bytes() const;

  bool is_predictable     = true; // It has touched only its arguments' buffers.
  bool has_early_accesses = false;
  std::vector<byte_range> variable_reads; // In no allocation: a module's variables or tables, or its own arguments.
  bool has_partner              = false; // Unordered work has used one of its buffers, and one of the two has written.
  std::uint32_t marks_in_flight = 0;
  std::uint64_t first_tick      = 0;

private:
  // Launches with the same sizes and deciding scalars, apart from those that have changed with no effect.
  struct launch_shape
  {
    std::uint64_t geometry;
    std::vector<std::uint64_t> scalars;
    std::vector<std::uint64_t> compared; // A mask for each.
    pointer_uses uses;
    std::uint64_t bytes; // That its latest marked launch has touched.
    bool has_recurred = false;
    std::vector<std::uint64_t> settings{}; // The hashes of the scalars that it has been seen with.
  };

  // A grid and buffers' sizes for which a footprint has been guessed.
  struct guessed_sizes
  {
    std::uint64_t hash;
    std::uint64_t since;
    std::uint32_t marks;
  };

  [[nodiscard]] bool follows_data(const kernel_arguments& arguments) const;
  [[nodiscard]] bool is_cheap_new_shape(const kernel_arguments& arguments) const;
  launch_shape* shape_of(const kernel_arguments& arguments, const std::vector<std::uint64_t>& scalars);
  bool learn_shape(const kernel_arguments& arguments, const observed_launch& seen);
  void plan_spot_check(std::uint32_t gap);
  bool is_drawn(bool takes_spot_check);
  bool admits_new_shape();
  bool is_worth_learning(const kernel_arguments& arguments, std::uint64_t now);
  [[nodiscard]] bool can_stand_for(const pointer_argument& pointer, const pointer_use* use, bool is_same) const;

  [[nodiscard]] std::optional<predicted_footprint>
  footprint_from(const pointer_uses& uses, const kernel_arguments& arguments, bool has_setting) const;

  static constexpr std::uint32_t first_marks = 3;

  footprint_inputs inputs_;
  std::vector<launch_shape> shapes_;
  std::vector<guessed_sizes> guessed_; // The newest first.
  pointer_uses any_shape_; // It has no parts.
  std::set<std::uint32_t> pointer_words_; // Those that have been pointers, outside large structures.
  std::set<std::uint32_t> optional_words_; // Those of its uses that have been something other than a pointer.
  std::set<std::pair<std::uint32_t, id>> handed_over_;

  store_inference inference_{};
  bool has_unknown_maps_               = false;
  bool has_unseen_buffers_             = false;
  bool has_footprint_                  = false;
  std::uint32_t footprints_needed_     = first_marks;
  std::uint32_t new_shape_marks_       = 8;
  std::uint32_t later_marks_           = 96;
  std::uint32_t known_shapes_in_a_row_ = 0;
  std::uint32_t long_run_              = 32;
  std::uint32_t gap_                   = 0;
  std::uint32_t until_spot_check_      = 0;
  std::uint64_t latest_bytes_          = 0;
  std::uint64_t random_;
  std::uint16_t traits_;
};

} // namespace races
