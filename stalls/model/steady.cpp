#include "steady.h"

#include <algorithm>
#include <array>

namespace stalls
{
namespace
{

constexpr double fewest_operations  = 4;
constexpr double ample_operations   = 2000; // A stretch with so many is steady, whatever the others have.
constexpr double least_of_largest   = 0.1;
constexpr nanoseconds longest_trial = 500'000'000; // Of an autotuner's candidate.

struct candidate : stretch
{
  double operations       = 0; // Uploads count little, since loading a model is made of them.
  double uploads          = 0;
  nanoseconds kernel_time = 0;
};

// Splits at the one or two longest pauses between calls, if they dwarf the rest.
void add_split_at_pauses(const segment& part, stretch whole, std::vector<stretch>& pieces)
{
  if (whole.first == whole.end)
  {
    return;
  }
  std::array<std::pair<nanoseconds, position>, 4> longest{}; // The last is room for the next.
  nanoseconds busy_until = part.calls[whole.first].start;
  for (position at = whole.first; at != whole.end; ++at)
  {
    if (const nanoseconds pause = part.calls[at].start - busy_until; pause > longest[2].first)
    {
      longest[3] = {pause, at};
      std::sort(longest.rbegin(), longest.rend());
    }
    busy_until = std::max(busy_until, part.calls[at].end());
  }
  const nanoseconds least =
    std::max({5 * longest[2].first, (busy_until - part.calls[whole.first].start) / 50, nanoseconds{1'000'000}});
  if (longest[0].second > longest[1].second)
  {
    std::swap(longest[0], longest[1]);
  }
  for (const auto& [pause, at] : {longest[0], longest[1]})
  {
    if (pause > least)
    {
      pieces.push_back({whole.first, at});
      whole.first = at;
    }
  }
  pieces.push_back(whole);
}

candidate weigh(const segment& part, stretch calls)
{
  candidate weighed{calls};
  for (position at = part.calls[calls.first].first_work; at != part.calls[calls.end - 1].end_work; ++at)
  {
    const work& done     = part.works[at];
    const bool is_upload = done.kind == work_kind::upload || done.kind == work_kind::pageable_upload;
    weighed.operations += is_upload ? 1.0 / 16 : 1;
    weighed.uploads += is_upload ? 1 : 0;
    weighed.kernel_time += done.kind <= work_kind::graph ? done.duration : 0;
  }
  return weighed;
}

} // namespace

bool steady_finder::is_new(const segment& part, const joined_call& made)
{
  bool found = made.kind == call_kind::load_code || made.kind == call_kind::legacy_stream
            || (made.site != 0 && sites_.insert(made.site).second);
  for (position at = made.first_work; at != made.end_work; ++at)
  {
    found = (part.works[at].kind <= work_kind::graph && kernels_.insert(part.works[at].name).second) || found;
  }
  return found;
}

std::vector<stretch> steady_finder::find(const segment& part, const std::vector<wait>& waits)
{
  std::vector<stretch> pieces;
  position first   = 0;
  const auto count = static_cast<position>(part.calls.size());
  for (position at = 0; at != count; ++at)
  {
    const joined_call& made = part.calls[at];
    if (is_new(part, made) || made.lacks_work() || waits[at].is_tuning)
    {
      if (!waits[at].is_tuning || made.start - part.calls[first].start > longest_trial)
      {
        add_split_at_pauses(part, {first, at}, pieces);
      }
      first = at + 1;
    }
  }
  add_split_at_pauses(part, {first, count}, pieces);

  std::vector<candidate> candidates;
  position largest = none; // Where it begins, if it is in this segment.
  for (const stretch& piece : pieces)
  {
    const candidate& each = candidates.emplace_back(weigh(part, piece));
    largest               = each.operations > most_operations_ ? each.first : largest;
    most_operations_      = std::max(most_operations_, each.operations);
    most_time_            = std::max(most_time_, each.kernel_time);
  }
  std::vector<stretch> steady;
  for (const candidate& each : candidates)
  {
    const bool is_large   = each.operations >= std::min(least_of_largest * most_operations_, ample_operations)
                         || static_cast<double>(each.kernel_time) > least_of_largest * static_cast<double>(most_time_);
    const bool is_loading = each.first < largest && 2 * each.uploads > each.operations;
    if (is_large && !is_loading && each.operations + each.uploads >= fewest_operations)
    {
      steady.push_back(each);
    }
  }
  return steady;
}

} // namespace stalls
