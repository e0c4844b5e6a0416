#include "detector.h"

#include <set>
#include <utility>

namespace races
{
namespace
{

hazard hazard_of(const conflict& pair)
{
  if (pair.first->kind == work_kind::free || pair.second->kind == work_kind::free
      || pair.second->kind == work_kind::host_free)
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

conflict between(const work_ptr& other, access_kind other_access, const work_ptr& task, access_kind own_access)
{
  return {other, task, other_access, own_access, {}, {}, 0, 0, std::nullopt};
}

bool has_partial_read_in(const work& task, const access& common)
{
  const auto is_covered = [&](const access& read) { return common.range.contains(read.range); };
  return task.details && !common.mask
      && std::any_of(task.details->partial_reads.begin(), task.details->partial_reads.end(), is_covered);
}

// Whether the second side would follow the first if it came after its kernel's grid wait.
bool lacks_grid_wait(const conflict& pair)
{
  const std::shared_ptr<work_details>& details = pair.second->details;
  return details && details->grid_wait && details->grid_wait->clock.covers(pair.first->place);
}

// Of the lines that may have made the second access, the one with the narrowest bounds.
id line_of(const conflict& pair)
{
  const line_bounds* best = nullptr;
  for (const line_bounds& line : pair.second->details->lines)
  {
    if (writes(line.bounds.kind) == writes(pair.second_access)
        && line.bounds.range.overlaps({pair.address, pair.address + 1})
        && (best == nullptr || line.bounds.range.size() < best->bounds.range.size()))
    {
      best = &line;
    }
  }
  return best != nullptr ? best->site : 0;
}

// One conflict for each freed block that the work has captured and touches.
std::vector<conflict> stale_uses(const work_ptr& task, const footprint& accesses)
{
  std::vector<conflict> uses;
  for (std::size_t index = 0; task->details && index < task->details->stale_blocks.size(); ++index)
  {
    const allocation& block = task->details->stale_blocks[index];
    conflict use{block.freed_by,
                 task,
                 access_kind::write,
                 access_kind::read,
                 hazard::use_after_free,
                 {},
                 block.range.end,
                 0,
                 block};
    for (const access& touched : accesses)
    {
      if (const std::optional<access> common = intersection(touched, {touched.kind, block.range, nullptr});
          common && touched.kind != access_kind::inferred_write)
      {
        use.second_access = writes(touched.kind) ? touched.kind : use.second_access;
        use.address       = std::min(use.address, bytes_in(*common).first);
        use.bytes         = std::min(use.bytes + bytes_in(*common).count, block.range.size());
      }
    }
    if (use.bytes != 0)
    {
      uses.push_back(std::move(use));
    }
  }
  return uses;
}

bool is_complete_at(const detector::reuse& handed_out, const work& earlier)
{
  return handed_out.completed->clock.covers(earlier.place)
      && (handed_out.stream == 0 || handed_out.stream == earlier.stream);
}

} // namespace

common_bytes detector::not_reused(const work& first, const work& second, const access& common) const
{
  footprint rest{common};
  auto at = std::partition_point(
    reuses_.begin(), reuses_.end(), [&](const reuse& each) { return each.tick < first.place.tick; });
  for (; at != reuses_.end() && at->tick < second.place.tick && !rest.empty(); ++at)
  {
    if (at->range.overlaps(common.range) && is_complete_at(*at, first))
    {
      subtract(rest, at->range);
    }
  }
  common_bytes bytes{rest.empty() ? 0 : bytes_in(rest.front()).first};
  for (const access& each : rest)
  {
    bytes.count += bytes_in(each).count;
  }
  return bytes;
}

void detector::settle_reuses(std::uint64_t oldest_unchecked)
{
  for (; !reuses_.empty() && reuses_.front().tick <= oldest_unchecked; reuses_.pop_front())
  {
    const reuse& settled = reuses_.front();
    const auto matches   = [&](const work& earlier) { return is_complete_at(settled, earlier); };
    for (auto& chain : chains_)
    {
      for (shadow& each : chain)
      {
        each.erase(settled.range, std::cref(matches));
      }
    }
  }
}

// `part.first` is the other operation, whichever was issued first.
void detector::add_overlap(overlaps& found, conflict part, const access& common)
{
  const work& guessing = is_guess(part.first_access) ? *part.first : *part.second;
  const bool has_guess = is_guess(part.first_access) || is_guess(part.second_access);
  const std::tuple key{part.first->place.tick,
                       part.first_access,
                       part.second_access,
                       has_guess ? guessed_buffer(guessing, bytes_in(common).first).begin : 0};
  if (part.first->place.tick > part.second->place.tick)
  {
    std::swap(part.first, part.second);
    std::swap(part.first_access, part.second_access);
  }
  const common_bytes bytes = not_reused(*part.first, *part.second, common);
  if (bytes.count == 0)
  {
    return;
  }
  part.address          = bytes.first;
  part.bytes            = bytes.count;
  part.has_certain_read = has_partial_read_in(*part.first, common) || has_partial_read_in(*part.second, common);
  part.is_likely =
    is_likely(*part.first, part.first_access, common) && is_likely(*part.second, part.second_access, common);
  const allocations::pointer memory = memory_.at(part.address, part.second->place.tick);
  if (memory && memory->tick > part.second->place.tick)
  {
    unchecked_.add(key_of(reason::allocation_history), part.second->site);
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
    part.bytes            = at->second.bytes += part.bytes;
    part.has_certain_read = at->second.has_certain_read |= part.has_certain_read;
    part.is_likely        = at->second.is_likely |= part.is_likely;
    if (part.address < at->second.address)
    {
      at->second = std::move(part);
    }
  }
}

void detector::find_unordered(overlaps& found,
                              std::map<std::uint64_t, overlaps>& hidden,
                              const work_ptr& task,
                              const vector_clock& clock,
                              const footprint& accesses)
{
  for (std::size_t chain = 0; chain < chains_.size(); ++chain)
  {
    for (std::size_t index = 0; index < chains_[chain].size(); ++index)
    {
      shadow& others        = chains_[chain][index];
      const auto other_kind = static_cast<access_kind>(index);
      for (auto own = accesses.begin(); others.latest() > clock[chain] && own != accesses.end(); ++own)
      {
        if (writes(own->kind) || writes(other_kind))
        {
          const auto add = [&](const work_ptr& other, const access& common) {
            add_overlap(found, between(other, other_kind, task, own->kind), common);
            const auto add_hidden = [&](const work_ptr& earlier, const access& part) {
              add_overlap(hidden[other->place.tick], between(earlier, other_kind, task, own->kind), part);
            };
            others.for_each_displaced(common, clock[chain], std::cref(add_hidden));
          };
          others.for_each_overlap(*own, clock[chain], std::cref(add));
        }
      }
    }
  }
}

// A free is kept with its allocation rather than in shadow memory, where the next owner of the address would displace
// it.
void detector::find_use_after_free(overlaps& found,
                                   const work_ptr& task,
                                   const vector_clock& clock,
                                   const access& touched)
{
  if (checked_frees_.empty())
  {
    return;
  }
  memory_.for_each(touched.range, task->place.tick, [&](byte_range part, const allocation& memory) {
    // After other frees, the address may have been reused without our knowledge.
    const std::optional<access> common = intersection(touched, {touched.kind, part, nullptr});
    if (common && memory.freed_by && checked_frees_.covers(memory.freed_by->place)
        && (memory.memory == memory_kind::stream_ordered || !clock.covers(memory.freed_by->place)))
    {
      add_overlap(found, between(memory.freed_by, access_kind::write, task, touched.kind), *common);
    }
  });
}

void detector::for_each_unordered(byte_range range, const vector_clock& clock, const shadow::visitor& visit) const
{
  for (std::size_t chain = 0; chain < chains_.size(); ++chain)
  {
    for (std::size_t index = 0; index < chains_[chain].size(); ++index)
    {
      if (shadow& others = chains_[chain][index]; others.latest() > clock[chain])
      {
        others.for_each_overlap({static_cast<access_kind>(index), range, nullptr}, clock[chain], visit);
      }
    }
  }
}

bool detector::is_harmless(const conflict& pair) const
{
  const work& first  = *pair.first;
  const work& second = *pair.second;
  // Without a trigger, a kernel's blocks have ended when its dependents begin. Only its writes may not be visible.
  if (lacks_grid_wait(pair) && !writes(pair.first_access) && (first.traits & triggers) == 0)
  {
    return true;
  }
  if (!second.is_host_access())
  {
    return false;
  }
  // The host polls the kernel's flag, or sets one that the kernel polls.
  if ((first.details && touches(first.details->host_flags, {pair.address, pair.address + 1}))
      || pair.first_access == access_kind::atomic_read
      || (pair.first_access == access_kind::atomic_write && second.place.tick < first.earliest_start))
  {
    return second.kind != work_kind::host_free;
  }
  const bool may_be_ordered = signals_.may_order(first, second) || second.place.tick < first.earliest_start;
  if (may_be_ordered && first.kind != work_kind::kernel)
  {
    unchecked_.add(key_of(reason::host_transfers), first.site);
  }
  return may_be_ordered;
}

doubt detector::reservation_about(const conflict& pair, bool share_flags) const
{
  const work& first  = *pair.first;
  const work& second = *pair.second;
  if (!is_certain_guess(first, pair.first_access, pair) || !is_certain_guess(second, pair.second_access, pair))
  {
    return doubt::guessed_footprint;
  }
  if (!is_certain(first, pair.first_access, pair.second_access, pair.bytes)
      || !is_certain(second, pair.second_access, pair.first_access, pair.bytes))
  {
    return doubt::inferred_store;
  }
  if ((pair.first_access == access_kind::possible_read || pair.second_access == access_kind::possible_read)
      && !pair.has_certain_read)
  {
    return doubt::constant_read;
  }
  if (share_flags || have_common_flag(first, second))
  {
    return doubt::kernel_flags;
  }
  const bool unseen = first.place.tick < second.unseen_before || second.place.tick < first.unseen_before
                   || signals_.may_order(first, second) || signals_.may_order(second, first);
  return unseen ? doubt::unseen_order : doubt::none;
}

// One conflict for each other operation.
std::vector<conflict> detector::worst_of_each(overlaps& found) const
{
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
  const auto rank        = [](const conflict& pair) {
    return std::tuple{pair.reservation == doubt::guessed_footprint, pair.reservation != doubt::none, pair.type};
  };
  for (auto& [key, pair] : found)
  {
    if (both_atomic(pair) || is_harmless(pair))
    {
      continue;
    }
    const std::uint64_t other = std::get<0>(key);
    pair.type                 = hazard_of(pair);
    pair.reservation          = reservation_about(pair, share_flags.count(other) != 0);
    if (pair.reservation == doubt::guessed_footprint && !pair.is_likely)
    {
      continue;
    }
    if (lacks_grid_wait(pair))
    {
      pair.grid_wait =
        (pair.second->traits & (never_waits | may_skip_wait)) != 0 ? grid_wait_fault::missing : grid_wait_fault::late;
      pair.kernel_site   = line_of(pair);
      pair.through_chain = pair.second->details->chain && pair.second->details->chain->clock.covers(pair.first->place);
    }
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

std::vector<conflict> detector::check(const work_ptr& task, const vector_clock& clock, const footprint& accesses)
{
  overlaps found;
  std::map<std::uint64_t, overlaps> hidden; // By the tick of the operation that displaced them.
  find_unordered(found, hidden, task, clock, accesses);
  chains_.resize(std::max(chains_.size(), task->place.chain + 1));
  const std::vector<conflict> stale = stale_uses(task, accesses);
  for (const access& touched : accesses)
  {
    if (stale.empty())
    {
      find_use_after_free(found, task, clock, touched);
    }
    if (task->kind != work_kind::free)
    {
      chains_[task->place.chain][static_cast<std::size_t>(touched.kind)].insert(touched, task, keeps_displaced_);
    }
  }
  if (task->kind == work_kind::free)
  {
    checked_frees_.advance(task->place);
  }

  std::vector<conflict> conflicts = worst_of_each(found);
  for (conflict& pair : conflicts)
  {
    pair.hidden = worst_of_each(hidden[(pair.first == task ? pair.second : pair.first)->place.tick]);
  }
  conflicts.insert(conflicts.end(), stale.begin(), stale.end());
  return conflicts;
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
  std::size_t sum = reuses_.size() * (sizeof(reuse) + sizeof(node));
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
