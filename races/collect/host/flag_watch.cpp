#include "flag_watch.h"

namespace races
{

flag_watch::iterator flag_watch::find(std::uint64_t address)
{
  const auto at = watched_.upper_bound(address);
  return at != watched_.end() && at->second.range.begin <= address ? at : watched_.end();
}

// Another process, or a device, may read registered memory. Protecting a large allocation takes too long.
flag_watch::iterator flag_watch::start(std::uint64_t address)
{
  constexpr std::uint64_t largest    = 64U << 20U;
  constexpr std::size_t most_watched = 1024;
  if (const auto known = find(address); known != watched_.end())
  {
    return known;
  }
  const std::optional<live_allocation> memory = memory_.pinned_allocation(address);
  const bool can_watch                        = copies_.can_share_pages() && memory && !memory->is_registered
                                             && memory->range.size() <= largest && watched_.size() < most_watched;
  if (!can_watch || !catch_faults() || !pages_.add(pages_around(memory->range), page_request::no_access))
  {
    return watched_.end();
  }

  return watched_.try_emplace(memory->range.end, watched_memory{memory->range}).first;
}

flag_watch::iterator flag_watch::stop(iterator at)
{
  pages_.remove(pages_around(at->second.range), page_request::no_access);
  return watched_.erase(at);
}

void flag_watch::add_setter(id stream, std::uint64_t address)
{
  const auto lock          = session_.lock();
  const model_event setter = session_.event_after_stream(stream);
  if (const auto at = polled_.find(address) == nullptr ? start(address) : watched_.end(); at != watched_.end())
  {
    return session_.join(at->second.setters, *setter);
  }
  copies_.drop_watches_before(*setter);
}

bool flag_watch::keep_unseen(std::uint64_t address, id event)
{
  const auto lock = session_.lock();
  const auto at   = find(address);
  if (at == watched_.end())
  {
    return false;
  }
  session_.join(at->second.unseen_words, event);
  return true;
}

std::vector<model_event> flag_watch::touch(byte_range range)
{
  const auto lock = session_.lock();
  std::vector<model_event> seen;
  const byte_range pages = pages_around(range);
  for (auto at = watched_.upper_bound(pages.begin); at != watched_.end() && at->second.range.begin < pages.end;)
  {
    const watched_memory& memory = at->second;
    copies_.drop_watches_before(*memory.setters); // We may not see in time that the words have been written.
    polled_.assign(memory.range, true);
    if (memory.unseen_words)
    {
      seen.push_back(memory.unseen_words);
    }
    at = stop(at);
  }
  return seen;
}

void flag_watch::end_completed_watches()
{
  const auto lock = session_.lock();
  for (auto at = watched_.begin(); at != watched_.end();)
  {
    const model_event& setters = at->second.setters;
    at                         = setters && session_.host_knows(*setters) ? stop(at) : std::next(at);
  }
}

void flag_watch::forget(byte_range range)
{
  const auto lock = session_.lock();
  for (auto at = watched_.upper_bound(range.begin); at != watched_.end() && at->second.range.begin < range.end;)
  {
    at = stop(at);
  }
  polled_.erase(range);
}

} // namespace races
