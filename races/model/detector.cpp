#include "detector.h"

#include <set>
#include <utility>

namespace races
{
namespace
{

hazard hazard_of(const conflict& pair)
{
  if (pair.first->kind == work_kind::free || pair.second->kind == work_kind::free)
  {
    return hazard::use_after_free;
  }
  if (pair.first->kind == work_kind::allocation)
  {
    return hazard::use_before_allocation;
  }
  if (!writes(pair.second_access))
  {
    return hazard::read_after_write;
  }
  return writes(pair.first_access) ? hazard::write_after_write : hazard::write_after_read;
}

// A kernel that writes some part of a tensor is sure to meet an access to all of it.
bool is_certain(const work& task, access_kind own, access_kind other, std::uint64_t bytes)
{
  return own != access_kind::inferred_write || task.inference == store_inference::all
      || (task.inference == store_inference::some_part && other != access_kind::inferred_write
          && bytes >= task.inferred_bytes);
}

bool have_common_flag(const work& one, const work& other)
{
  const auto meet = [](const access& left, const access& right) {
    return (writes(left.kind) || writes(right.kind)) && left.range.overlaps(right.range);
  };
  return std::find_first_of(one.flags.begin(), one.flags.end(), other.flags.begin(), other.flags.end(), meet)
      != one.flags.end();
}

conflict between(
  const work_ptr& other, access_kind other_access, const work_ptr& task, access_kind own_access, common_bytes bytes)
{
  return {other, task, other_access, own_access, {}, {}, bytes.first, bytes.count, std::nullopt};
}

} // namespace

// `part.first` is the other operation, whichever was issued first.
void detector::add_overlap(overlaps& found, conflict part)
{
  if (part.bytes == 0)
  {
    return;
  }
  const std::tuple key{part.first->place.tick, part.first_access, part.second_access};
  if (part.first->place.tick > part.second->place.tick)
  {
    std::swap(part.first, part.second);
    std::swap(part.first_access, part.second_access);
  }
  const allocations::pointer memory = memory_.at(part.address, part.second->place.tick);
  if (memory && memory->tick > part.second->place.tick)
  {
    ++counts_.unchecked["allocation_history"];
    return;
  }
  if (memory && memory->tick > part.first->place.tick)
  {
    return; // The driver reuses memory only when that is safe.
  }
  if (memory)
  {
    part.memory = *memory;
  }
  const auto [at, is_new] = found.try_emplace(key, part);
  if (!is_new)
  {
    part.bytes = at->second.bytes += part.bytes;
    if (part.address < at->second.address)
    {
      at->second = std::move(part);
    }
  }
}

void detector::find_unordered(overlaps& found,
                              const work_ptr& task,
                              const vector_clock& clock,
                              const footprint& accesses)
{
  for (std::size_t chain = 0; chain < chains_.size(); ++chain)
  {
    for (std::size_t index = 0; index < chains_[chain].size(); ++index)
    {
      const shadow& others  = chains_[chain][index];
      const auto other_kind = static_cast<access_kind>(index);
      for (auto own = accesses.begin(); others.latest() > clock[chain] && own != accesses.end(); ++own)
      {
        if (writes(own->kind) || writes(other_kind))
        {
          const auto add = [&](const work_ptr& other, common_bytes bytes) {
            add_overlap(found, between(other, other_kind, task, own->kind, bytes));
          };
          others.for_each_overlap(*own, clock[chain], std::cref(add));
        }
      }
    }
  }
}

// Finds flags that a kernel sets for the host, and use that does not come before a free. A free is kept with its
// allocation rather than in shadow memory, where the next owner of the address would displace it.
void detector::inspect_allocations(overlaps& found,
                                   const work_ptr& task,
                                   const vector_clock& clock,
                                   const access& touched)
{
  constexpr std::uint64_t widest_flag = 8;
  const bool may_be_flag              = task->kind == work_kind::kernel
                                     && (touched.kind == access_kind::atomic_write
                                         || (touched.kind == access_kind::write && touched.range.size() <= widest_flag));
  if (checked_frees_.empty() && !may_be_flag)
  {
    return;
  }
  memory_.for_each(touched.range, task->place.tick, [&](byte_range part, const allocation& memory) {
    if (may_be_flag && memory.memory == memory_kind::pinned)
    {
      signal(clock);
    }
    // After other frees, the address may have been reused without our knowledge.
    if (memory.freed_by && checked_frees_.covers(memory.freed_by->place)
        && (memory.memory == memory_kind::stream_ordered || !clock.covers(memory.freed_by->place)))
    {
      add_overlap(found, between(memory.freed_by, access_kind::write, task, touched.kind, common_to(touched, part)));
    }
  });
}

doubt detector::reservation_about(const conflict& pair, bool share_flags) const
{
  const work& first  = *pair.first;
  const work& second = *pair.second;
  if (!is_certain(first, pair.first_access, pair.second_access, pair.bytes)
      || !is_certain(second, pair.second_access, pair.first_access, pair.bytes))
  {
    return doubt::inferred_store;
  }
  if (share_flags || have_common_flag(first, second))
  {
    return doubt::kernel_flags;
  }
  const bool unseen = first.place.tick < second.unseen_before || second.place.tick < first.unseen_before
                   || signalled_.covers(first.place);
  return unseen ? doubt::unseen_order : doubt::none;
}

std::vector<conflict> detector::check(const work_ptr& task, const vector_clock& clock, const footprint& accesses)
{
  overlaps found;
  find_unordered(found, task, clock, accesses);
  chains_.resize(std::max(chains_.size(), task->place.chain + 1));
  for (const access& touched : accesses)
  {
    inspect_allocations(found, task, clock, touched);
    if (task->kind != work_kind::free)
    {
      chains_[task->place.chain][static_cast<std::size_t>(touched.kind)].insert(touched, task);
    }
  }
  if (task->kind == work_kind::free)
  {
    checked_frees_.advance(task->place);
  }

  const auto both_atomic = [](const conflict& pair) {
    return is_atomic(pair.first_access) && is_atomic(pair.second_access);
  };
  std::set<std::uint64_t> share_flags;
  for (const auto& [key, pair] : found)
  {
    if (both_atomic(pair))
    {
      share_flags.insert(std::get<0>(key));
    }
  }
  std::vector<conflict> worst;
  std::uint64_t previous = 0;
  const auto rank        = [](const conflict& pair) { return std::pair{pair.reservation != doubt::none, pair.type}; };
  for (auto& [key, pair] : found)
  {
    if (both_atomic(pair))
    {
      continue;
    }
    const std::uint64_t other = std::get<0>(key);
    pair.type                 = hazard_of(pair);
    pair.reservation          = reservation_about(pair, share_flags.count(other) != 0);
    if (std::exchange(previous, other) != other)
    {
      worst.push_back(std::move(pair));
    }
    else if (rank(pair) < rank(worst.back()))
    {
      worst.back() = std::move(pair);
    }
  }
  return worst;
}

void detector::retire(const vector_clock& horizon)
{
  for (std::size_t chain = 0; chain < chains_.size(); ++chain)
  {
    for (shadow& each : chains_[chain])
    {
      each.retire(horizon[chain]);
    }
  }
}

std::size_t detector::bytes() const
{
  std::size_t sum = 0;
  for (const auto& chain : chains_)
  {
    for (const shadow& each : chain)
    {
      sum += each.bytes();
    }
  }
  return sum;
}

} // namespace races
