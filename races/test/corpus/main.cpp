// Lists the pairs, or runs one variant of one pair.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "pairs.h"
#include "support.h"

namespace
{
//! The pairs whose twins must not have even a possible race.
std::vector<corpus::pair> strict_pairs()
{
  std::vector<corpus::pair> pairs;
  for (const auto& topic : {corpus::managed_memory_pairs(),
                            corpus::zero_copy_pairs(),
                            corpus::pageable_source_pairs(),
                            corpus::dependent_launch_pairs(),
                            corpus::stale_graph_pairs(),
                            corpus::constant_memory_pairs(),
                            corpus::long_run_pairs()})
  {
    pairs.insert(pairs.end(), topic.begin(), topic.end());
  }
  return pairs;
}

std::vector<corpus::pair> other_pairs()
{
  std::vector<corpus::pair> pairs;
  for (const auto& topic : {corpus::access_pairs(),
                            corpus::stream_pairs(),
                            corpus::completion_pairs(),
                            corpus::blocking_call_pairs(),
                            corpus::copy_pairs(),
                            corpus::graph_pairs(),
                            corpus::mixed_graph_pairs(),
                            corpus::allocator_pairs(),
                            corpus::host_memory_pairs(),
                            corpus::library_pairs(),
                            corpus::bulk_copy_pairs()})
  {
    pairs.insert(pairs.end(), topic.begin(), topic.end());
  }
  return pairs;
}

void list(const std::vector<corpus::pair>& pairs, const char* trait)
{
  for (const auto& pair : pairs)
  {
    const bool is_possible = pair.expected == corpus::certainty::possible;
    std::printf("%s\t%s\t%s %s\n", pair.name, pair.hazard, trait, is_possible ? "possible" : "");
  }
}

//! The twin's earlier runs have the same call sites, so the checker has learned its launches when the variant runs.
int run(const corpus::pair& pair, bool mended, int repeats)
{
  constexpr int least = 8; // A slow case stops after these.
  auto end            = std::chrono::steady_clock::time_point::max();
  bool is_right       = true;
  for (volatile int round = 0; round <= repeats; round = round + 1)
  {
    if (corpus::has_other_contexts() || (round >= least && std::chrono::steady_clock::now() > end))
    {
      round = repeats;
    }
    is_right = pair.run(mended || round < repeats);
    if (round < repeats)
    {
      corpus::check(cudaDeviceSynchronize());
    }
    end = std::min(end, std::chrono::steady_clock::now() + std::chrono::seconds{1});
  }
  return corpus::print_result(pair.name, is_right || !mended);
}
} // namespace

int main(int argc, char** argv)
{
  const char* const repeats = std::getenv("CORPUS_REPEATS");
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--list")
  {
    list(strict_pairs(), "strict");
    list(other_pairs(), "");
    return 0;
  }
  if (arguments.size() == 2 && (arguments[0] == "racy" || arguments[0] == "mended"))
  {
    for (const auto& pairs : {strict_pairs(), other_pairs()})
    {
      for (const auto& pair : pairs)
      {
        if (arguments[1] == pair.name)
        {
          return run(pair,
                     arguments[0] == "mended",
                     repeats != nullptr ? static_cast<int>(std::strtol(repeats, nullptr, 10)) : 0);
        }
      }
    }
  }
  std::fputs("usage: race_corpus --list | racy|mended NAME\n", stderr);
  return 2;
}
