#include "delays.h"

#include <algorithm>
#include <unordered_map>

namespace stalls
{
namespace
{

nanoseconds quantile(std::vector<nanoseconds>& values, std::size_t percent, nanoseconds otherwise)
{
  if (constexpr std::size_t fewest = 8; values.size() < fewest)
  {
    return otherwise;
  }
  const auto at = values.begin() + static_cast<std::ptrdiff_t>(values.size() * percent / 100);
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

} // namespace

usual_delays::usual_delays(const segment& part, bool is_python)
    : is_python_(is_python)
{
  constexpr nanoseconds margin  = 10'000; // After this, a stream has surely received what was issued.
  constexpr nanoseconds longest = 10'000; // A longer gap has another cause.
  std::array<std::array<std::vector<nanoseconds>, 3>, static_cast<std::size_t>(work_kind::count)> samples;
  std::unordered_map<number, nanoseconds> stream_ends;
  for (const joined_call& made : part.calls)
  {
    for (position at = made.first_work; at != made.end_work; ++at)
    {
      const work& done               = part.works[at];
      auto& [calls, latencies, gaps] = samples[static_cast<std::size_t>(done.kind)];
      nanoseconds& before            = stream_ends[done.stream];
      calls.push_back(made.duration);
      if (before < made.start)
      {
        latencies.push_back(done.start - made.start);
      }
      else if (before > made.start + margin && done.start - before < longest)
      {
        gaps.push_back(std::max<nanoseconds>(done.start - before, 0));
      }
      before = done.end();
    }
  }
  // A full queue and other streams only ever add to these, so the quantiles lie below the middle.
  for (std::size_t kind = 0; kind < samples.size(); ++kind)
  {
    auto& [calls, latencies, gaps] = samples[kind];
    const nanoseconds call         = quantile(calls, 35, 4500);
    const nanoseconds latency      = std::min(quantile(latencies, 35, 7000), call + (2 * margin));
    by_kind[kind]                  = {call, latency, quantile(gaps, 50, kind == 0 ? 1100 : 3000)};
  }
  launch_ = std::min<nanoseconds>(of(work_kind::kernel).call, 20'000);
}

// CUPTI slows every call of the driver, and a framework makes many that are not recorded.
nanoseconds usual_delays::tracing_in_gap(nanoseconds gap) const
{
  return std::clamp(is_python_ ? gap / 5 : 0, launch_ / 12, launch_ * 3 / 5);
}

nanoseconds usual_delays::tracing_in_call(work_kind kind) const
{
  return kind <= work_kind::graph ? launch_ / 3 : launch_ / 5;
}

nanoseconds usual_delays::tracing_before(work_kind kind)
{
  return kind <= work_kind::graph ? 250 : kind < work_kind::upload ? 1200 : 2400;
}

// Each block of a kernel notes its time.
nanoseconds usual_delays::tracing_in(const work& done)
{
  return done.kind == work_kind::kernel ? std::min(done.size / 8, done.duration / 25) : 0;
}

// One that learns the size of its result also allocates and resizes, which its form with a fixed size does not.
nanoseconds usual_delays::operator_time(nanoseconds gap, bool learns_size) const
{
  return is_python_ ? std::min(gap + (launch_ / 3), 2 * launch_) + (learns_size ? 2 * launch_ : 0) : 0;
}

} // namespace stalls
