#include "host_signals.h"

#include <utility>

namespace races
{

namespace
{

constexpr std::uint64_t widest_flag = 8;

bool is_word(const access& touched)
{
  return touched.kind == access_kind::write && touched.range.size() <= widest_flag;
}

bool may_be_flag(const access& touched)
{
  return touched.kind == access_kind::atomic_write || is_word(touched);
}

// An atomic operation of device scope that is not repeated in a loop is a counter's, and waits for nobody.
bool is_polled(const access& touched, std::uint16_t traits)
{
  return (traits & may_poll) != 0
      && (touched.kind == access_kind::atomic_read
          || (touched.kind == access_kind::atomic_write && (traits & (spins | system_stores)) != 0));
}

// Whether the kernel polls a word that it does not write itself, and that is not among `shared`.
bool waits_for_gpu_work(const node& kernel, const footprint& shared)
{
  const footprint& flags = kernel.task->flags;
  return (kernel.task->traits & spins) != 0 && std::any_of(flags.begin(), flags.end(), [&](const access& flag) {
           const auto is_written = [&](const access& each) { return writes(each.kind) && touches({each}, flag.range); };
           return flag.kind == access_kind::atomic_read && flag.range.size() <= widest_flag
               && !touches(shared, flag.range)
               && std::none_of(kernel.accesses.begin(), kernel.accesses.end(), is_written);
         });
}

// The allocations are in ascending order.
bool is_among(const footprint& allocations, byte_range range)
{
  const auto next = std::partition_point(
    allocations.begin(), allocations.end(), [&](const access& each) { return each.range.end <= range.begin; });
  return next != allocations.end() && next->range.overlaps(range);
}

// Whether the host may rightly poll this write to its memory. Any other is a result, which needs a wait. A kernel that
// only stores one word after other work is there to tell of that work's end. One that stores after a fence, but has no
// word that stands apart, may have its flag among its results.
bool is_flag(const access& touched, const work& kernel, bool has_one_access, bool has_words)
{
  const bool stands_alone =
    has_one_access && kernel.follows_work && is_word({access_kind::write, touched.range, nullptr});
  const bool is_fenced = (kernel.traits & (may_be_flag(touched) ? system_fence : stores_after_fence)) != 0
                      && (may_be_flag(touched) || !has_words);
  return writes(touched.kind)
      && (stands_alone || is_fenced || (is_atomic(touched.kind) && (kernel.traits & system_stores) != 0));
}

} // namespace

void host_signals::signal(const vector_clock& clock, std::uint64_t tick)
{
  known_since_.resize(std::max(known_since_.size(), clock.chains()));
  for (std::size_t chain = 0; chain < clock.chains(); ++chain)
  {
    auto& steps = known_since_[chain];
    if (const auto further = steps.lower_bound(clock[chain]); further != steps.end() && further->second <= tick)
    {
      continue;
    }
    const auto at = steps.insert_or_assign(clock[chain], tick).first;
    while (at != steps.begin() && std::prev(at)->second >= tick)
    {
      steps.erase(std::prev(at));
    }
    // The oldest steps become one, long after the operations between them have been checked.
    if (constexpr std::size_t most_steps = 1U << 14U; steps.size() > most_steps)
    {
      std::next(steps.begin())->second = steps.begin()->second;
      steps.erase(steps.begin());
    }
  }
}

bool host_signals::may_order(const work& earlier, const work& later) const
{
  if (earlier.place.chain >= known_since_.size())
  {
    return false;
  }
  const auto& steps = known_since_[earlier.place.chain];
  const auto step   = steps.lower_bound(earlier.place.tick);
  // After a wait that we cannot follow, an operation may start at any time.
  return step != steps.end() && (step->second < later.earliest_start || later.unseen_before != 0);
}

bool host_signals::may_know(const work& earlier) const
{
  const std::size_t chain = earlier.place.chain;
  return chain < known_since_.size()
      && known_since_[chain].lower_bound(earlier.place.tick) != known_since_[chain].end();
}

void host_signals::watch(id kernel, const node_ptr& place, footprint memory)
{
  if (!memory.empty())
  {
    std::sort(memory.begin(), memory.end(), [](const access& left, const access& right) {
      return left.range.begin < right.range.begin;
    });
    running_[kernel] = {place, std::move(memory)};
  }
}

void host_signals::add_flag(const node_ptr& setter, byte_range flag, const running_kernel& kernel)
{
  const auto overlaps = [&](const auto& each) { return each.range.overlaps(flag); };
  const auto read     = std::find_if(kernel.reads.begin(), kernel.reads.end(), overlaps);
  if (read == kernel.reads.end() && is_among(kernel.watched, flag))
  {
    const node_ptr* const earlier = unread_flags_.find(flag.begin);
    unread_flags_.assign(flag, graph_.join(setter, earlier != nullptr ? *earlier : nullptr));
    return;
  }
  const std::uint64_t tick = read != kernel.reads.end() ? read->tick : setter->place.tick;
  std::uint64_t& earliest  = setter->task->signal_tick;
  earliest                 = earliest == 0 ? tick : std::min(earliest, tick);
}

// If the host has written what the kernel polls, the rest of the kernel may have waited for that.
void host_signals::wait_for_host(node& kernel, byte_range polled, const running_kernel& observed)
{
  if (!is_among(observed.watched, polled))
  {
    dependency_graph::delay(kernel, graph_.next_tick());
  }
  host_writes_.for_each(polled, [&](byte_range, host_write write) {
    if (write.tick > kernel.place.tick)
    {
      dependency_graph::delay(kernel, write.goes_on ? graph_.next_tick() : write.tick);
    }
  });
}

void host_signals::add_host_write(byte_range range, bool goes_on)
{
  if (constexpr std::size_t most_writes = 1U << 16U; host_writes_.size() >= most_writes)
  {
    range   = everywhere;
    goes_on = true;
  }
  host_writes_.assign(range, {graph_.next_tick(), goes_on});
}

bool host_signals::is_pinned(std::uint64_t address, std::uint64_t tick) const
{
  const allocations::pointer memory = memory_.at(address, tick);
  return memory && memory->memory == memory_kind::pinned;
}

// Appends those of the accesses to the host's memory that may be for a flag.
void host_signals::add_shared(footprint& shared, const node& part, const running_kernel& observed) const
{
  const std::uint16_t traits = part.task->traits;
  for (const access& touched : part.accesses)
  {
    if (!may_be_flag(touched) && !is_polled(touched, traits) && (traits & stores_after_fence) == 0)
    {
      continue;
    }
    memory_.for_each(touched.range, part.place.tick, [&](byte_range range, const allocation& memory) {
      const bool is_shared = memory.memory == memory_kind::pinned
                          || (memory.memory == memory_kind::managed
                              && ((traits & (system_stores | system_fence)) != 0 || is_among(observed.watched, range)));
      if (const std::optional<access> common =
            is_shared ? intersection(touched, {touched.kind, range, nullptr}) : std::nullopt)
      {
        shared.push_back(*common);
      }
    });
  }
}

void host_signals::add_footprint(id kernel, const node_ptr& finished, const node_ptr& early)
{
  auto entry                    = running_.extract(kernel);
  const running_kernel observed = entry ? std::move(entry.mapped()) : running_kernel{};
  work& task                    = *finished->task;
  footprint shared;
  add_shared(shared, *finished, observed);
  if (early)
  {
    add_shared(shared, *early, observed);
  }
  const bool has_one_access = finished->accesses.size() + (early ? early->accesses.size() : 0) == 1;
  const bool has_words      = std::any_of(shared.begin(), shared.end(), may_be_flag);
  for (const access& touched : shared)
  {
    const bool can_poll = is_flag(touched, task, has_one_access, has_words);
    if (can_poll)
    {
      task.add_details().host_flags.push_back(touched);
    }
    // Any word of pinned memory may be meant as a flag, also where the host's reads are not seen.
    if (can_poll || (may_be_flag(touched) && is_pinned(bytes_in(touched).first, task.place.tick)))
    {
      add_flag(finished, touched.range, observed);
    }
    if (is_polled(touched, task.traits))
    {
      wait_for_host(early ? *early : *finished, touched.range, observed);
    }
  }
  if (waits_for_gpu_work(*finished, shared)) // The host may have issued that work at any time until now.
  {
    dependency_graph::delay(*finished, graph_.next_tick());
  }
  if (early && task.details)
  {
    early->task->add_details().host_flags = task.details->host_flags;
  }
  if (finished->task->signal_tick != 0)
  {
    signal(finished->clock, finished->task->signal_tick);
  }
  if (observed.reader)
  {
    graph_.release(*observed.reader);
  }
  if (unread_flags_.size() > 2 * flags_after_sweep_)
  {
    unread_flags_.erase_if([&](const node_ptr& setter) { return graph_.host()->clock.covers(setter->clock); });
    flags_after_sweep_ = unread_flags_.size();
  }
}

void host_signals::add_host_read(byte_range range)
{
  const std::uint64_t tick = graph_.next_tick();
  unread_flags_.for_each(range, [&](byte_range, const node_ptr& setter) { signal(setter->clock, tick); });
  unread_flags_.erase(range);
  for (auto& [number, kernel] : running_)
  {
    const auto contains = [&](const host_read& each) { return each.range.contains(range); };
    if (is_among(kernel.watched, range) && std::none_of(kernel.reads.begin(), kernel.reads.end(), contains))
    {
      kernel.reads.push_back({range, tick});
      if (!kernel.reader)
      {
        graph_.set_host(kernel.reader = graph_.append(nullptr));
      }
    }
  }
}

// A kernel that has not ended may have set any flag.
void host_signals::finish()
{
  for (const auto& [number, kernel] : std::exchange(running_, {}))
  {
    if (kernel.reader)
    {
      signal(kernel.place->clock, kernel.reads.front().tick);
      graph_.release(*kernel.reader);
    }
  }
}

} // namespace races
