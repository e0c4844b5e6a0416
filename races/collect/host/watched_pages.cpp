#include "watched_pages.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace races
{

void managed_cuts::forget_unmapped()
{
  std::set<std::uint64_t> kept;
  std::ifstream mappings{"/proc/self/maps"};
  for (std::string line; std::getline(mappings, line);)
  {
    if (const std::uint64_t begin = std::strtoull(line.c_str(), nullptr, 16); cuts_.count(begin) != 0)
    {
      kept.insert(begin);
    }
  }
  cuts_          = std::move(kept);
  within_blocks_ = std::count_if(cuts_.begin(), cuts_.end(), [](std::uint64_t cut) { return cut % driver_block != 0; });
  frees_         = 0;
}

bool managed_cuts::add(byte_range pages)
{
  if (try_to_add(pages))
  {
    return true;
  }
  if (constexpr std::size_t worth_a_look = 64; frees_ >= worth_a_look)
  {
    forget_unmapped();
  }
  return try_to_add(pages);
}

bool managed_cuts::try_to_add(byte_range pages)
{
  constexpr std::size_t most_cuts          = 16384;
  constexpr std::size_t most_within_blocks = 4096;
  std::size_t within_blocks                = within_blocks_;
  std::size_t cuts                         = cuts_.size();
  for (const std::uint64_t end : {pages.begin, pages.end})
  {
    cuts += 1 - cuts_.count(end);
    within_blocks += end % driver_block != 0 ? 1 - cuts_.count(end) : 0;
  }
  if (cuts > most_cuts || within_blocks > most_within_blocks)
  {
    return false;
  }
  cuts_.insert({pages.begin, pages.end});
  within_blocks_ = within_blocks;
  return true;
}

bool watched_pages::forbids(byte_range range, bool is_write) const
{
  bool found = false;
  requests_.for_each(
    range, [&](byte_range, page_request request) { found = found || is_write || request == page_request::no_access; });
  return found;
}

bool watched_pages::close()
{
  if (closed_bytes_ == pages_.size())
  {
    return true;
  }
  if (!protection_.add(pages_, page_request::no_access))
  {
    return false;
  }
  relax(pages_, true);
  requests_.assign(pages_, page_request::no_access);
  closed_bytes_ = pages_.size();
  return true;
}

void watched_pages::relax(byte_range part, bool allows_writes)
{
  std::vector<std::pair<byte_range, page_request>> held;
  requests_.for_each(part, [&](byte_range each, page_request request) { held.emplace_back(each, request); });
  for (const auto& [pages, request] : held)
  {
    requests_.erase(pages);
    if (!allows_writes && protection_.add(pages, page_request::no_writes))
    {
      requests_.assign(pages, page_request::no_writes);
    }
    protection_.remove(pages, request);
    closed_bytes_ -= request == page_request::no_access ? pages.size() : 0;
  }
}

} // namespace races
