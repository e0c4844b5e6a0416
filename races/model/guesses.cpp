#include "guesses.h"

namespace races
{
namespace
{

template <class Predicate>
const access* find_guess(const work& task, byte_range range, Predicate has_kind)
{
  const footprint& guesses = task.details->guesses;
  const auto found         = std::find_if(guesses.begin(), guesses.end(), [&](const access& each) {
    return has_kind(each.kind) && each.range.overlaps(range);
  });
  return found != guesses.end() ? &*found : nullptr;
}

} // namespace

byte_range guessed_buffer(const work& task, std::uint64_t address)
{
  const access* const guess = task.details ? find_guess(task, {address, address + 1}, is_guess) : nullptr;
  return guess != nullptr ? guess->range : byte_range{};
}

bool is_likely(const work& task, access_kind kind, const access& common)
{
  if (!is_guess(kind) || !task.details)
  {
    return true;
  }
  const auto is_part     = [](access_kind each) { return each == access_kind::likely_part; };
  const footprint& notes = task.details->guesses;
  return find_guess(task, guessed_buffer(task, bytes_in(common).first), is_part) == nullptr
      || std::any_of(notes.begin(), notes.end(), [&](const access& each) {
           return is_part(each.kind) && intersection(each, common);
         });
}

bool is_certain_guess(const work& task, access_kind kind, const conflict& pair)
{
  if (!is_guess(kind))
  {
    return true;
  }
  const byte_range buffer = guessed_buffer(task, pair.address);
  return !buffer.empty() && pair.bytes >= buffer.size()
      && !(is_guess(pair.first_access) && is_guess(pair.second_access))
      && find_guess(task, buffer, [](access_kind each) { return each == access_kind::certain_guess; }) != nullptr;
}

void suspicions::add(conflict pair, std::uint64_t now)
{
  const origin first{pair.first->site, pair.first->name};
  const origin second{pair.second->site, pair.second->name};
  partners_[first].insert(second);
  partners_[second].insert(first);
  open_.try_emplace(std::minmax(first, second), suspicion{std::move(pair), now});
  oldest_ = std::min(oldest_, now);
}

void suspicions::add_work(const work& task,
                          const vector_clock& clock,
                          const footprint& accesses,
                          const std::function<std::uint64_t(std::uint64_t)>& buffer_at)
{
  const origin own{task.site, task.name};
  const auto others = partners_.find(own);
  if (open_.empty() || others == partners_.end() || (task.traits & is_remembered) != 0)
  {
    return;
  }
  real_work done{task.place, {}};
  constexpr std::size_t most_looks = 256;
  for (std::size_t index = 0; index < accesses.size(); index += 1 + (accesses.size() / most_looks))
  {
    done.buffers[buffer_at(bytes_in(accesses[index]).first)] |= writes(accesses[index].kind);
  }
  const auto meets = [&](const real_work& earlier) {
    return !clock.covers(earlier.place) && std::any_of(done.buffers.begin(), done.buffers.end(), [&](const auto& each) {
      const auto common = earlier.buffers.find(each.first);
      return common != earlier.buffers.end() && (each.second || common->second);
    });
  };
  for (const origin& other : others->second)
  {
    if (const auto at = open_.find(std::minmax(own, other));
        at != open_.end() && task.place.tick > at->second.pair.second->place.tick)
    {
      std::map<origin, real_work>& latest = at->second.latest;
      if (latest.count(other) != 0 && meets(latest[other]))
      {
        open_.erase(at);
        continue;
      }
      latest[own] = done;
    }
  }
}

std::vector<conflict> suspicions::take_older_than(std::uint64_t time)
{
  std::vector<conflict> old;
  if (oldest_ >= time)
  {
    return old;
  }
  oldest_ = ~std::uint64_t{0};
  for (auto at = open_.begin(); at != open_.end();)
  {
    if (at->second.raised_at < time)
    {
      old.push_back(std::move(at->second.pair));
      at = open_.erase(at);
    }
    else
    {
      oldest_ = std::min(oldest_, at++->second.raised_at);
    }
  }
  return old;
}

} // namespace races
