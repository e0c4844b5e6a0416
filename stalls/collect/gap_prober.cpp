#include "gap_prober.h"

#include <algorithm>
#include <cstring>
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

nanoseconds gap_prober::open(open_gap& gap, const call& made, const CUpti_CallbackData& data)
{
  const char* const kernel = made.kind == call_kind::launch && std::strstr(data.functionName, "Kernel") != nullptr ? data.symbolName : nullptr;
  if (const auto function = reinterpret_cast<number>(kernel != nullptr ? kernel : data.functionName); function != gap.function)
  {
    gap.previous_function = std::exchange(gap.function, function);
    gap.repeats           = 0;
  }
  const std::array place{gap.function, gap.previous_function, gap.repeats++};
  const std::string_view bytes{reinterpret_cast<const char*>(place.data()), sizeof place};
  gap.key   = static_cast<number>(std::hash<std::string_view>{}(bytes) >> 16U) + 1;
  gap.start = made.end();
  gap.delay = records_.with_lock([&] {
    const auto trial = trials_.find(gap.key);
    return trial != trials_.end() ? due_delay(trial->second) : 0;
  });
  if (gap.delay != 0)
  {
    const number site = sites_.current(call_kind::hidden_wait, kernel);
    records_.with_lock([&] { trials_[gap.key].site = site; });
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
  if (key == 0)
  {
    return;
  }
  // A thread that slept for another has waited for whatever that one waited for.
  const nanoseconds length = (next.flags & after_sleep) == 0 || gap.delay != 0 ? entry - gap.start - gap.delay : 0;
  const bool is_long       = length >= shortest_wait;
  if (is_long || gap.delay != 0)
  {
    gap.repeats = 0;
  }
  const auto lock = records_.lock();
  if (trials_.count(key) == 0 && (!is_long || trials_.size() == most_trials))
  {
    return;
  }
  gap_trial& trial = trials_[key];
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
