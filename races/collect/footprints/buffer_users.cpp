#include "buffer_users.h"

#include <utility>

namespace races
{

bool buffer_users::has_partner(byte_range range, id stream, pointer_role role) const
{
  bool found = false;
  buffers_.for_each(range, [&](byte_range, const used_buffer& each) {
    for (const buffer_user& user : each.users)
    {
      found = found
           || (!model_.next_follows(stream, user.place)
               && (role != pointer_role::reads || user.role() != pointer_role::reads));
    }
  });
  return found;
}

std::vector<byte_range> buffer_users::unordered_ranges(id stream) const
{
  constexpr std::size_t most_ranges = 64;
  std::vector<byte_range> ranges;
  for (std::size_t chain = 0; chain < logs_.size(); ++chain)
  {
    const use_log& log = logs_[chain];
    if (model_.next_follows(stream, {chain, log.latest}))
    {
      continue;
    }
    if (ranges.size() > most_ranges || !model_.next_follows(stream, {chain, log.latest_dropped}))
    {
      return {everywhere};
    }
    for (const auto& [range, tick] : log.uses)
    {
      if (tick > log.latest_dropped && !model_.next_follows(stream, {chain, tick}))
      {
        ranges.push_back(range);
      }
    }
  }
  return ranges;
}

void buffer_users::log_use(byte_range range, position place)
{
  logs_.resize(std::max(logs_.size(), place.chain + 1));
  use_log& log       = logs_[place.chain];
  auto& oldest       = log.uses[log.count++ % log.uses.size()];
  log.latest_dropped = std::max(log.latest_dropped, oldest.second);
  log.latest         = std::max(log.latest, place.tick);
  oldest             = {range, place.tick};
}

// The latest user of a chain stands for its earlier ones in the same role. Those that the host knows to have ended
// can have no more partners.
void buffer_users::merge_into(std::vector<buffer_user>& users, buffer_user user) const
{
  if (model_.is_complete(user.place))
  {
    return;
  }
  user.fixed_role = user.role();
  user.history    = nullptr;
  for (buffer_user& each : users)
  {
    if (!each.history && each.place.chain == user.place.chain && each.fixed_role == user.fixed_role
        && each.is_former == user.is_former)
    {
      each.place.tick = std::max(each.place.tick, user.place.tick);
      return;
    }
  }
  users.push_back(std::move(user));
}

// Null if a late user's buffer has been replaced.
buffer_users::used_buffer* buffer_users::start_using(const buffer& memory, bool is_late)
{
  used_buffer* const same_range = buffers_.find_exactly(memory.range);
  if (same_range != nullptr && same_range->memory.number == memory.number)
  {
    return same_range;
  }
  bool is_replaced = false;
  used_buffer fresh{memory, {}};
  fresh.users.reserve(4);
  buffers_.for_each(memory.range, [&](byte_range, const used_buffer& earlier) {
    is_replaced = is_replaced || (is_late && earlier.memory.number > memory.number);
    for (const buffer_user& user : earlier.users)
    {
      merge_into(fresh.users, {nullptr, 0, user.stream, user.place, user.role(), true});
    }
  });
  if (is_replaced)
  {
    return nullptr;
  }
  if (same_range != nullptr)
  {
    return &(*same_range = std::move(fresh));
  }
  buffers_.assign(memory.range, std::move(fresh));
  return buffers_.find_exactly(memory.range);
}

void buffer_users::add(const buffer& memory,
                       const buffer_user& user,
                       const std::function<bool(position)>& follows,
                       std::vector<meeting>& meetings)
{
  used_buffer* const used = start_using(memory, user.place.tick < model_.latest().tick);
  if (used == nullptr)
  {
    return;
  }
  log_use(memory.range, user.place);
  std::vector<buffer_user>& users = used->users;
  const pointer_role role         = user.role();
  bool is_known                   = false;
  auto kept                       = users.begin();
  for (buffer_user& earlier : users)
  {
    const bool is_later   = earlier.place.tick > user.place.tick; // Its order is no longer at hand.
    const bool is_ordered = earlier.place.tick >= user.place.tick || follows(earlier.place);
    const bool is_foreign = !is_ordered || earlier.stream != user.stream;
    if (is_foreign && !earlier.is_former && (earlier.history || user.history)
        && (role != pointer_role::reads || earlier.role() != pointer_role::reads))
    {
      meetings.push_back({user, earlier, is_ordered, memory.site});
    }
    // Work that races with such a one also races with this write.
    if (is_ordered && !is_later && role == pointer_role::writes && (is_foreign || earlier.is_former))
    {
      continue;
    }
    if (is_ordered && !is_later && !earlier.is_former && earlier.history == user.history && earlier.word == user.word
        && earlier.fixed_role == user.fixed_role)
    {
      earlier.place  = user.place;
      earlier.stream = user.stream;
      if (std::exchange(is_known, true))
      {
        continue;
      }
    }
    if (&*kept++ != &earlier)
    {
      *std::prev(kept) = std::move(earlier);
    }
  }
  users.erase(kept, users.end());
  if (is_known)
  {
    return;
  }
  users.push_back(user);
  if (constexpr std::size_t many = 32; users.size() % many == 0)
  {
    const auto recent = users.end() - (many / 2);
    std::vector<buffer_user> merged;
    std::for_each(users.begin(), recent, [&](const buffer_user& each) { merge_into(merged, each); });
    merged.insert(merged.end(), recent, users.end());
    users = std::move(merged);
  }
}

void buffer_users::add_possible(const buffer& memory, buffer_user user)
{
  log_use(memory.range, user.place);
  user.is_former = true;
  merge_into(start_using(memory, false)->users, std::move(user));
}

void buffer_users::forget(byte_range range)
{
  buffers_.erase(range);
}

void buffer_users::forget(byte_range range, id event)
{
  if (used_buffer* const found = buffers_.find_exactly(range))
  {
    const auto is_over = [&](const buffer_user& user) { return model_.completes(event, user.place); };
    found->users.erase(std::remove_if(found->users.begin(), found->users.end(), is_over), found->users.end());
  }
}

buffer buffer_users::buffer_at(std::uint64_t address) const
{
  const used_buffer* const found = buffers_.find(address);
  return found != nullptr ? found->memory : buffer{};
}

} // namespace races
