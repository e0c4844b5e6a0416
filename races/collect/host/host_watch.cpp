#include "host_watch.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>
#include <utility>

namespace races
{
namespace
{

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

bool protect(const watch& each, byte_range pages)
{
  return pages.empty() || protect_pages(pages, each.is_download ? PROT_NONE : PROT_READ);
}

void add_changes(footprint& changes, const snapshot& before)
{
  std::string now(before.bytes.size(), '\0');
  const byte_range pages = pages_around(before.range);
  if (read_host_memory(before.range, now.data()))
  {
    for (std::size_t index = now != before.bytes ? 0 : now.size(); index < now.size(); ++index)
    {
      const std::uint64_t address = before.range.begin + index;
      add_range(changes, access_kind::write, {address, now[index] != before.bytes[index] ? address + 1 : address});
    }
  }
  else if (msync(reinterpret_cast<void*>(pages.begin), pages.size(), MS_ASYNC) != 0 && errno == ENOMEM)
  {
    add_range(changes, access_kind::write, before.range);
  }
}

} // namespace

bool host_watch::is_known(position place)
{
  return session_.model.completes(0, place);
}

// Removes the watches that `matches`, and returns them.
template <class Predicate>
std::list<watch> host_watch::take_watches(Predicate matches)
{
  const auto lock = session_.lock();
  std::list<watch> taken;
  for (auto at = watches_.begin(); at != watches_.end();)
  {
    if (const auto current = at++; matches(*current))
    {
      taken.splice(taken.end(), watches_, current);
    }
  }
  for (const watch& each : taken)
  {
    unprotect_pages(each.pages);
    restore_protection(each.pages);
  }
  return taken;
}

template <class Predicate>
void host_watch::drop_watches(Predicate matches)
{
  if (const std::size_t count = take_watches(matches).size(); count != 0)
  {
    session_.count_unchecked(reason::host_transfers, count);
  }
}

template <class Predicate>
void host_watch::end_watches(Predicate matches)
{
  operation op = make_operation(operation_kind::work);
  op.work_type = work_kind::host_change;
  for (const watch& each : take_watches(matches))
  {
    for (const snapshot& before : each.saved)
    {
      add_changes(op.accesses, before);
    }
  }
  if (!op.accesses.empty())
  {
    op.site = sites_.current();
    session_.emit(std::move(op));
  }
}

std::vector<position>& host_watch::pending_host_nodes()
{
  std::vector<position>& nodes = host_nodes_;
  nodes.erase(std::remove_if(nodes.begin(), nodes.end(), [&](position each) { return is_known(each); }), nodes.end());
  return nodes;
}

// Behind a gate, the host may still use the memory before it lets the copy begin.
bool host_watch::can_watch(id stream)
{
  constexpr std::size_t most_watches = 1024;

  return options_.host_reads != "off" && watches_.size() < most_watches && pending_host_nodes().empty()
      && !session_.model.is_gated(stream);
}

void host_watch::start(watch fresh)
{
  if (protect(fresh, fresh.pages))
  {
    watches_.push_back(std::move(fresh));
    session_.emit(operation_kind::watched_transfer);
    return;
  }
  unprotect_pages(fresh.pages); // Some may have changed.
  session_.count_unchecked(reason::host_transfers);
}

bool read_host_memory(byte_range range, void* bytes)
{
  const iovec target{bytes, range.size()};
  const iovec source{reinterpret_cast<void*>(range.begin), range.size()};
  return process_vm_readv(getpid(), &target, 1, &source, 1, 0) == static_cast<ssize_t>(range.size());
}

void host_watch::restore_protection(byte_range pages)
{
  const auto lock = session_.lock();
  for (const bool downloads : {false, true})
  {
    for (const watch& each : watches_)
    {
      protect(each, each.is_download == downloads ? each.pages.within(pages) : byte_range{});
    }
  }
}

void host_watch::watch_upload(id stream, byte_range source)
{
  const auto lock    = session_.lock();
  bool gpu_may_write = false;
  gpu_writes_.for_each(source,
                       [&](byte_range, position writer) { gpu_may_write = gpu_may_write || !is_known(writer); });
  if (gpu_may_write || !can_watch(stream))
  {
    return session_.count_unchecked(reason::host_transfers);
  }
  const byte_range pages = pages_inside(source);
  const auto guards      = [&](const watch& each) { return each.pages.overlaps({pages.begin, pages.begin + 1}); };
  if (!pages.empty() && !is_writable(pages.begin) && std::none_of(watches_.begin(), watches_.end(), guards))
  {
    return session_.count_unchecked(reason::host_transfers); // We would not restore the program's own protection.
  }
  watch fresh{session_.model.latest(), false, source, pages};
  // The first byte is saved in any case, to notice if the memory is unmapped.
  const byte_range head{source.begin, fresh.pages.empty() ? source.end : fresh.pages.begin + 1};
  for (const byte_range end : {head, fresh.pages.empty() ? byte_range{} : byte_range{fresh.pages.end, source.end}})
  {
    if (std::string bytes(end.size(), '\0'); !end.empty() && read_host_memory(end, bytes.data()))
    {
      fresh.saved.push_back({end, std::move(bytes)});
    }
    else if (!end.empty())
    {
      return session_.count_unchecked(reason::host_transfers);
    }
  }
  start(std::move(fresh));
}

void host_watch::watch_download(id stream, byte_range target)
{
  const auto lock = session_.lock();
  add_gpu_write(target);
  if (!can_watch(stream))
  {
    return session_.count_unchecked(reason::host_transfers);
  }
  const byte_range pages = options_.host_reads == "all"
                           ? pages_around(target).within(pages_inside(memory_.pinned_pages(target)))
                           : pages_inside(target);
  if (pages.within(target).size() < target.size())
  {
    session_.count_unchecked(reason::shared_pages);
  }
  watches_.remove_if([&](const watch& older) {
    return older.is_download && older.range.begin == target.begin && older.range.end == target.end;
  });
  if (!pages.empty())
  {
    start({session_.model.latest(), true, target, pages});
  }
}

void host_watch::add_gpu_write(byte_range range)
{
  const auto lock = session_.lock();
  drop_watches([&](const watch& each) { return !each.is_download && each.range.overlaps(range); });
  gpu_writes_.assign(range, session_.model.latest());
  if (gpu_writes_.size() > 2 * writes_after_sweep_)
  {
    gpu_writes_.erase_if([&](position each) { return is_known(each); });
    writes_after_sweep_ = gpu_writes_.size();
  }
}

void host_watch::add_kernel_footprint(const footprint& accesses)
{
  if (std::none_of(
        accesses.begin(), accesses.end(), [&](const access& each) { return memory_.overlaps_pinned(each.range); }))
  {
    return;
  }
  session_.count_unchecked(reason::zero_copy);
  drop_watches([&](const watch& each) {
    const auto changes_source = [&](const access& touched) {
      return writes(touched.kind) && touched.range.overlaps(each.range);
    };
    return !each.is_download && std::any_of(accesses.begin(), accesses.end(), changes_source);
  });
}

void host_watch::add_host_node(id stream)
{
  const auto lock = session_.lock();
  const id gate   = session_.new_id();
  session_.emit(operation_kind::gate, stream, gate);
  session_.emit(operation_kind::release, 0, gate);
  pending_host_nodes().push_back(session_.model.latest());
}

void host_watch::end_watches_before(id event)
{
  end_watches([&](const watch& each) { return session_.model.completes(event, each.place); });
}

void host_watch::end_watches_in(byte_range range)
{
  end_watches([&](const watch& each) { return each.pages.overlaps(range) || each.range.overlaps(range); });
}

void host_watch::drop_watches_before(id stream)
{
  if (const auto lock = session_.lock(); !watches_.empty())
  {
    const auto event = session_.event_after_stream(stream);
    drop_watches([&](const watch& each) { return session_.model.completes(*event, each.place); });
  }
}

void host_watch::drop_all_watches()
{
  drop_watches([](const watch&) { return true; });
}

void host_watch::unprotect_everything()
{
  for (const watch& each : std::exchange(watches_, {}))
  {
    unprotect_pages(each.pages);
  }
}

bool host_watch::guards(std::uint64_t address)
{
  const auto lock = session_.lock();
  return std::any_of(
    watches_.begin(), watches_.end(), [&](const watch& each) { return each.pages.overlaps({address, address + 1}); });
}

bool host_watch::end_watches_that_forbid(std::uint64_t address, bool is_write)
{
  const byte_range touched{address, address + 1};
  const auto forbids = [&](const watch& each) {
    return each.pages.overlaps(touched) && each.range.overlaps(touched) && (is_write || each.is_download);
  };
  return !take_watches(forbids).empty();
}

bool host_watch::allow_step(std::uint64_t address, bool can_step)
{
  const auto lock = session_.lock();
  drop_watches(
    [&](watch& each) { return each.pages.overlaps({address, address + 1}) && (!can_step || --each.steps_left < 0); });
  return guards(address);
}

} // namespace races
