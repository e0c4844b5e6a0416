// Lists the pairs, or runs one variant of one pair.

#include <cstdio>
#include <string_view>

#include "pairs.h"
#include "support.h"

namespace
{
std::vector<corpus::pair> all_pairs()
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

int run(const corpus::pair& pair, bool mended)
{
  const bool is_right = pair.run(mended);
  return corpus::print_result(pair.name, is_right || !mended);
}
} // namespace

int main(int argc, char** argv)
{
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--list")
  {
    for (const auto& pair : all_pairs())
    {
      std::printf("%s\t%s\n", pair.name, pair.hazard);
    }
    return 0;
  }
  if (arguments.size() == 2 && (arguments[0] == "racy" || arguments[0] == "mended"))
  {
    for (const auto& pair : all_pairs())
    {
      if (arguments[1] == pair.name)
      {
        return run(pair, arguments[0] == "mended");
      }
    }
  }
  std::fputs("usage: race_corpus --list | racy|mended NAME\n", stderr);
  return 2;
}
