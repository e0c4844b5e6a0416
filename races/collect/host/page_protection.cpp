#include "page_protection.h"

#include <cerrno>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

namespace races
{
namespace
{

constexpr int unprotected = PROT_READ | PROT_WRITE;

int protection_for(const std::array<int, 3>& counts)
{
  const auto [no_access, no_writes, open] = counts;
  if (open != 0 || no_access + no_writes == 0)
  {
    return unprotected;
  }
  return no_access != 0 ? PROT_NONE : PROT_READ;
}

bool set_protection(byte_range pages, int protection)
{
  return mprotect(reinterpret_cast<void*>(pages.begin), pages.size(), protection) == 0;
}

} // namespace

std::uint64_t page_size()
{
  return getpagesize();
}

byte_range pages_inside(byte_range range)
{
  const byte_range pages{(range.begin + page_size() - 1) / page_size() * page_size(),
                         range.end / page_size() * page_size()};
  return pages.empty() ? byte_range{} : pages;
}

byte_range pages_around(byte_range range)
{
  return {range.begin / page_size() * page_size(), (range.end + page_size() - 1) / page_size() * page_size()};
}

bool read_host_memory(byte_range range, void* bytes)
{
  const iovec target{bytes, range.size()};
  const iovec source{reinterpret_cast<void*>(range.begin), range.size()};
  return process_vm_readv(getpid(), &target, 1, &source, 1, 0) == static_cast<ssize_t>(range.size());
}

// The kernel adds 0 to a word, atomically, and fails rather than faults.
bool is_writable(std::uint64_t page)
{
  int nobody_waits = 0;
  return syscall(SYS_futex,
                 &nobody_waits,
                 FUTEX_WAKE_OP_PRIVATE,
                 0,
                 nullptr,
                 page,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0))
        >= 0
      || errno != EFAULT;
}

int page_protection::protection_at(std::uint64_t address) const
{
  const request_counts* const counts = requests_.find(address);
  return counts != nullptr ? protection_for(*counts) : unprotected;
}

bool page_protection::change(byte_range pages, page_request request, int by)
{
  if (pages.empty())
  {
    return true;
  }
  std::vector<std::pair<byte_range, request_counts>> parts;
  std::uint64_t reached = pages.begin;
  requests_.for_each(pages, [&](byte_range part, const request_counts& counts) {
    parts.push_back({{reached, part.begin}, {}});
    parts.emplace_back(part, counts);
    reached = part.end;
  });
  parts.push_back({{reached, pages.end}, {}});
  bool succeeded = true;
  for (auto& [part, counts] : parts)
  {
    if (part.empty())
    {
      continue;
    }
    const int before = protection_for(counts);
    counts[static_cast<std::size_t>(request)] += by;
    if (const int after = protection_for(counts); after != before)
    {
      succeeded = set_protection(part, after) && succeeded;
      ++changes_;
      for (const int beside : {protection_at(part.begin - 1), protection_at(part.end)})
      {
        boundaries_ += int{beside != after} - int{beside != before};
      }
    }
    if (counts == request_counts{})
    {
      requests_.erase(part);
    }
    else
    {
      requests_.assign(part, counts);
    }
  }
  return succeeded;
}

bool page_protection::add(byte_range pages, page_request request)
{
  // Linux allows 65,530 mappings by default, and the program must keep enough of them.
  constexpr std::int64_t most_boundaries = 32768;
  const bool succeeded = (change(pages, request, 1) && boundaries_ <= most_boundaries) || request == page_request::open;
  if (!succeeded)
  {
    remove(pages, request);
  }
  return succeeded;
}

void page_protection::remove(byte_range pages, page_request request)
{
  change(pages, request, -1);
}

bool page_protection::forbids(byte_range range, bool is_write) const
{
  bool found = false;
  requests_.for_each(range, [&](byte_range, const request_counts& counts) {
    const auto [no_access, no_writes, open] = counts;
    found                                   = found || no_access != 0 || (is_write && no_writes != 0);
  });
  return found;
}

bool page_protection::is_open(byte_range range) const
{
  bool found = false;
  requests_.for_each(range, [&](byte_range, const request_counts& counts) {
    found = found || counts[static_cast<std::size_t>(page_request::open)] != 0;
  });
  return found;
}

bool page_protection::read(byte_range range, void* bytes)
{
  const byte_range pages = forbids(range, false) ? pages_around(range) : byte_range{};
  add(pages, page_request::open);
  const bool succeeded = read_host_memory(range, bytes);
  remove(pages, page_request::open);
  return succeeded;
}

void page_protection::remove_all()
{
  requests_.for_each(everywhere, [](byte_range part, const request_counts& counts) {
    if (protection_for(counts) != unprotected)
    {
      set_protection(part, unprotected);
    }
  });
  requests_   = {};
  boundaries_ = 0;
  ++changes_;
}

} // namespace races
