#include "gap_prober.h"

#include <algorithm>
#include <utility>

namespace stalls
{
namespace
{

// Their distances are uneven, so that they follow no period of the program's.
constexpr std::array<number, 5> delayed_gaps{2, 4, 7, 12, 20};
constexpr int convincing_delays     = 3;
constexpr nanoseconds longest_delay = 250'000'000;
constexpr std::size_t most_trials   = 1U << 14U;

// A gap that was twice delayed for twice its length leaves the next one short too, if the thread waits for something
// with a pace of its own, such as a data loader.
nanoseconds due_delay(const gap_trial& trial)
{
  const bool is_due = std::count(delayed_gaps.begin(), delayed_gaps.end(), trial.count - trial.first) != 0;
  return is_due ? std::min(trial.delays == 0 ? trial.shortest : 2 * trial.longest, longest_delay) : 0;
}

void add_gap(gap_trial& trial, nanoseconds length, bool was_delayed)
{
  const number age = trial.count++ - trial.first;
  if (age < 0 || age > delayed_gaps.back())
  {
    return;
  }
  if (was_delayed)
  {
    ++trial.delays;
    trial.delayed = std::max(trial.delayed, length);
  }
  else
  {
    trial.shortest = age == 0 ? length : std::min(trial.shortest, length);
    trial.longest  = age <= 1 ? length : std::max(trial.longest, length); // The first may be part of start-up.
  }
  if (trial.shortest - trial.delayed < std::max(shortest_wait, trial.shortest / 20))
  {
    // A thread that lost its CPU spoils a trial, so there are more, and sooner if this one began well.
    trial.first   = trial.count * (trial.delays == 1 ? 16 : 2);
    trial.delays  = 0;
    trial.delayed = 0;
  }
  else if (was_delayed)
  {
    trial.host_time = std::min(trial.host_time.value_or(length), length);
  }
}

} // namespace

nanoseconds gap_prober::open(open_gap& gap, const call& made, const char* function, const char* kernel)
{
  if (const auto name = reinterpret_cast<number>(kernel != nullptr ? kernel : function); name != gap.function)
  {
    gap.previous_function = std::exchange(gap.function, name);
    gap.repeats           = 0;
  }
  const std::uint64_t repeats = gap.repeats++;
  gap.key         = static_cast<number>((repeats * 0x9E3779B97F4A7C15) ^ (gap.function + (31 * gap.previous_function)));
  gap.start       = made.end();
  bool needs_site = false;
  records_.with_lock([&] {
    const auto found = trials_.find(gap.key);
    gap.trial        = found != trials_.end() ? &found->second : nullptr;
    gap.delay        = gap.trial != nullptr ? due_delay(*gap.trial) : 0;
    needs_site       = gap.delay != 0 && gap.trial->site == 0;
  });
  if (needs_site)
  {
    const number site = sites_.current(call_kind::hidden_wait, kernel);
    records_.with_lock([&] { gap.trial->site = site; });
  }
  if (gap.delay != 0)
  {
    while (gpu_.now() < gap.start + gap.delay)
    {
    }
    gap.delay = gpu_.now() - gap.start;
  }
  return gap.delay;
}

void gap_prober::close(open_gap& gap, const call& next, nanoseconds entry)
{
  const number key = std::exchange(gap.key, 0);
  // A thread that slept for another has waited for whatever that one waited for.
  const nanoseconds length = (next.flags & after_sleep) == 0 || gap.delay != 0 ? entry - gap.start - gap.delay : 0;
  const bool is_long       = length >= shortest_wait;
  if (key == 0 || (gap.trial == nullptr && !is_long))
  {
    return;
  }
  if (is_long || gap.delay != 0)
  {
    gap.repeats = 0;
  }
  const auto lock = records_.lock();
  if (gap.trial == nullptr && trials_.size() == most_trials)
  {
    return;
  }
  gap_trial& trial = gap.trial != nullptr ? *gap.trial : trials_[key];
  add_gap(trial, length, gap.delay != 0);
  if (trial.host_time && (is_long || gap.delay != 0))
  {
    call found{call_kind::hidden_wait, next.thread, gap.start, gap.delay == 0 ? length : 0};
    found.correlation = key;
    found.event       = *trial.host_time;
    found.site        = trial.site;
    found.flags       = trial.delays >= convincing_delays ? is_proven : 0;
    records_.add(found);
  }
}

} // namespace stalls
