// A pair is one function: with mended false it has a race, and with mended true it has none.
// The lines that the report must name end in a comment with the pair's name, which run_corpus.py looks for.
// The instances of one function template are named NAME-VARIANT.

#pragma once

#include <vector>

namespace corpus
{
//! Hazards are named by the order in which the host issued the two operations.
namespace hazard
{
constexpr const char* read_after_write      = "read after write";
constexpr const char* write_after_read      = "write after read";
constexpr const char* write_after_write     = "write after write";
constexpr const char* use_before_allocation = "use before allocation";
constexpr const char* use_after_free        = "use after free";
} // namespace hazard

enum class certainty
{
  certain,
  possible
};

struct pair
{
  const char* name;
  //! Returns whether the results are right, which only the mended twin promises.
  bool (*run)(bool mended);
  const char* hazard;
  certainty expected = certainty::certain;
};

std::vector<pair> access_pairs();
std::vector<pair> allocator_pairs();
std::vector<pair> blocking_call_pairs();
std::vector<pair> bulk_copy_pairs();
std::vector<pair> completion_pairs();
std::vector<pair> constant_memory_pairs();
std::vector<pair> copy_pairs();
std::vector<pair> dependent_launch_pairs();
std::vector<pair> graph_pairs();
std::vector<pair> host_memory_pairs();
std::vector<pair> library_pairs();
std::vector<pair> long_run_pairs();
std::vector<pair> managed_memory_pairs();
std::vector<pair> mixed_graph_pairs();
std::vector<pair> pageable_source_pairs();
std::vector<pair> stale_graph_pairs();
std::vector<pair> stream_pairs();
std::vector<pair> zero_copy_pairs();
} // namespace corpus
