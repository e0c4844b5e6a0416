#include "host_watch.h"

#include <sys/mman.h>
#include <utility>

namespace races
{
namespace
{

page_request request_for(bool is_download)
{
  return is_download ? page_request::no_access : page_request::no_writes;
}

} // namespace

template <class Predicate>
host_watch::watch_numbers host_watch::overlapping(byte_range range, Predicate matches) const
{
  watch_numbers found;
  by_address_.for_each({0, 0}, {range.end, 0}, range.begin, [&](const auto& each) {
    if (matches(watches_.at(each.value)))
    {
      found.push_back(each.value);
    }
  });
  return found;
}

host_watch::watch_numbers host_watch::overlapping(byte_range range) const
{
  return overlapping(range, [](const watch&) { return true; });
}

host_watch::watch_numbers host_watch::uploads_in(byte_range range) const
{
  return overlapping(range, [](const watch& each) { return !each.is_download; });
}

host_watch::watch_numbers host_watch::violated_by(byte_range range, bool is_write) const
{
  return overlapping(range, [&](const watch& each) { return is_write || each.is_download; });
}

host_watch::watch_numbers host_watch::completed_by(id event) const
{
  watch_numbers found;
  for (auto at = by_place_.begin(); at != by_place_.end();)
  {
    const auto [chain, tick, number] = *at;
    const bool is_complete           = session_.completes(event, {chain, tick});
    if (is_complete)
    {
      found.push_back(number);
    }
    at = is_complete ? std::next(at) : by_place_.lower_bound({chain + 1, 0, 0});
  }
  return found;
}

// Those that a correct program cannot touch.
byte_range host_watch::pages_of_its_own(byte_range range) const
{
  const std::optional<live_allocation> memory = memory_.find(range.begin);
  return pages_inside({range.begin, range.end + (memory && memory->range.end == range.end ? memory->padding : 0)});
}

byte_range host_watch::pages_for_download(byte_range target) const
{
  const std::optional<live_allocation> memory = memory_.pinned_allocation(target.begin);
  const byte_range around                     = pages_around(target);
  if (!can_share_pages_ || !memory || abandoned_pages_.count(around.begin) != 0
      || abandoned_pages_.count(around.end - page_size()) != 0)
  {
    return pages_of_its_own(target);
  }
  return memory->is_registered ? around.within(pages_inside(memory->range)) : around;
}

bool host_watch::can_watch()
{
  for (auto at = host_nodes_.begin(); at != host_nodes_.end();)
  {
    at = session_.completes(0, at->second) ? host_nodes_.erase(at) : std::next(at);
  }
  return options_.host_reads != "off" && host_nodes_.empty();
}

void host_watch::start(watch fresh)
{
  if (!fresh.pages.empty() && !catch_faults())
  {
    return session_.count_unchecked(reason::host_transfers);
  }
  if (watches_.size() == most_watches || !pages_.add(fresh.pages, request_for(fresh.is_download)))
  {
    return session_.count_unchecked(reason::watch_limit);
  }
  const id number = session_.new_id();
  by_address_.assign({{fresh.range.begin, number}, fresh.range.end, number});
  by_place_.emplace(fresh.place.chain, fresh.place.tick, number);
  watches_.emplace(number, std::move(fresh));
  session_.emit(operation_kind::watched_transfer);
}

host_watch::watch host_watch::remove(id number)
{
  watch removed = std::move(watches_.extract(number).mapped());
  by_address_.erase({removed.range.begin, number});
  by_place_.erase({removed.place.chain, removed.place.tick, number});
  pages_.remove(removed.pages, request_for(removed.is_download));
  return removed;
}

void host_watch::drop(const watch_numbers& numbers)
{
  for (const id number : numbers)
  {
    remove(number);
  }
  session_.count_unchecked(reason::host_transfers, numbers.size());
}

void host_watch::add_changes(footprint& changes, const snapshot& before)
{
  std::string now(before.bytes.size(), '\0');
  const byte_range pages = pages_around(before.range);
  if (pages_.read(before.range, now.data()))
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

void host_watch::end(const watch_numbers& numbers)
{
  operation op = make_operation(operation_kind::work);
  op.work_type = work_kind::host_change;
  for (const id number : numbers)
  {
    for (const snapshot& before : remove(number).saved)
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

// Behind a gate, the host may still fill the memory before it lets the copy begin.
void host_watch::watch_upload(id stream, byte_range source)
{
  const auto lock      = session_.lock();
  const position place = session_.model().latest();
  bool gpu_may_write   = false;
  gpu_writes_.for_each(
    source, [&](byte_range, position writer) { gpu_may_write = gpu_may_write || !session_.completes(0, writer); });
  const byte_range pages  = pages_inside(source);
  const bool is_read_only = // We would not restore the program's own protection.
    !pages.empty() && !pages_.forbids({pages.begin, pages.begin + 1}, true) && !is_writable(pages.begin);
  if (gpu_may_write || is_read_only || !can_watch() || session_.model().is_gated(stream))
  {
    return session_.count_unchecked(reason::host_transfers);
  }
  watch fresh{place, false, source, pages};
  // The first byte is saved in any case, to notice if the memory is unmapped.
  const byte_range head{source.begin, pages.empty() ? source.end : pages.begin + 1};
  for (const byte_range part : {head, pages.empty() ? byte_range{} : byte_range{pages.end, source.end}})
  {
    if (std::string bytes(part.size(), '\0'); !part.empty() && pages_.read(part, bytes.data()))
    {
      fresh.saved.push_back({part, std::move(bytes)});
    }
    else if (!part.empty())
    {
      return session_.count_unchecked(reason::host_transfers);
    }
  }
  const watch_numbers replaced = overlapping(
    source, [&](const watch& older) { return older.place.chain == place.chain && source.contains(older.range); });
  start(std::move(fresh));
  end(replaced);
}

void host_watch::watch_download(id stream, byte_range target)
{
  const auto lock = session_.lock();
  add_gpu_write(target);
  const bool is_gated = session_.model().is_gated(stream);
  if (!can_watch() || (is_gated && !can_share_pages_))
  {
    return session_.count_unchecked(reason::host_transfers);
  }
  watch fresh{session_.model().latest(), true, target, pages_for_download(target)};
  if (!fresh.pages.contains(target) || pages_.is_open(fresh.pages))
  {
    session_.count_unchecked(reason::shared_pages);
  }
  const watch_numbers replaced = overlapping(target, [&](const watch& older) { return target.contains(older.range); });
  if (!fresh.pages.empty())
  {
    fresh.gated = is_gated ? session_.event_after_stream(stream) : nullptr;
    start(std::move(fresh));
  }
  for (const id number : replaced)
  {
    remove(number);
  }
}

void host_watch::add_gpu_write(byte_range range)
{
  const auto lock = session_.lock();
  drop(uploads_in(range));
  gpu_writes_.assign(range, session_.model().latest());
  if (gpu_writes_.size() > 2 * writes_after_sweep_)
  {
    gpu_writes_.erase_if([&](position each) { return session_.completes(0, each); });
    writes_after_sweep_ = gpu_writes_.size();
  }
}

void host_watch::drop_uploads_in(byte_range range)
{
  const auto lock = session_.lock();
  drop(uploads_in(range));
}

void host_watch::add_host_node(id stream)
{
  const auto lock = session_.lock();
  const id gate   = session_.new_id();
  session_.emit(operation_kind::gate, stream, gate);
  session_.emit(operation_kind::release, 0, gate);
  host_nodes_[session_.model().latest().chain] = session_.model().latest();
}

void host_watch::end_watches_before(id event)
{
  const auto lock = session_.lock();
  end(completed_by(event));
}

void host_watch::end_watches_in(byte_range range)
{
  const auto lock = session_.lock();
  end(overlapping(range));
  abandoned_pages_.erase(abandoned_pages_.lower_bound(range.begin), abandoned_pages_.lower_bound(range.end));
}

void host_watch::reuse(byte_range range, id event)
{
  const auto lock = session_.lock();
  if (session_.host_knows(event))
  {
    return;
  }
  end(overlapping(range, [&](const watch& each) { return session_.completes(event, each.place); }));
  std::vector<byte_range> written;
  gpu_writes_.for_each(range, [&](byte_range part, position writer) {
    if (session_.completes(event, writer))
    {
      written.push_back(part);
    }
  });
  for (const byte_range part : written)
  {
    gpu_writes_.erase(part);
  }
  session_.emit_on(range, operation_kind::reuse, event);
}

void host_watch::drop_watches_before(id event)
{
  const auto lock = session_.lock();
  drop(completed_by(event));
}

void host_watch::drop_watches_in(byte_range range)
{
  const auto lock = session_.lock();
  drop(overlapping(range));
}

bool host_watch::is_too_early(byte_range range, bool is_write)
{
  const auto lock = session_.lock();
  for (const id number : violated_by(range, is_write))
  {
    if (const model_event& gated = watches_.at(number).gated; gated && session_.model().is_event_gated(*gated))
    {
      drop({number}); // The copy has yet to begin.
    }
  }
  return !violated_by(range, is_write).empty();
}

footprint host_watch::end_violated_watches(byte_range range, bool is_write)
{
  const auto lock = session_.lock();
  footprint early;
  for (const id number : violated_by(range, is_write))
  {
    add_range(early, is_write ? access_kind::write : access_kind::read, range.within(remove(number).range));
  }
  return early;
}

bool host_watch::is_one_download(byte_range range) const
{
  const auto lock = session_.lock();
  return !overlapping(range, [&](const watch& each) { return each.is_download && each.range.contains(range); }).empty();
}

bool host_watch::has_download_near(byte_range range) const
{
  const auto lock = session_.lock();
  return !violated_by(pages_around(range), false).empty();
}

// A lock's word may next go to the kernel as a futex, which fails on a protected page.
void host_watch::count_neighbour(const page_fault& fault)
{
  const auto lock       = session_.lock();
  const byte_range page = pages_around({fault.address, fault.address + 1});
  if (fault.is_atomic)
  {
    abandoned_pages_.insert(page.begin);
  }
  for (const id number : overlapping(page))
  {
    watch& each = watches_.at(number);
    if (!each.pages.overlaps(page) || (!fault.is_atomic && fault.can_step && --each.steps_left >= 0))
    {
      continue;
    }
    if (each.steps_left < 0)
    {
      abandoned_pages_.insert(page.begin);
    }
    session_.count_unchecked(each.steps_left < 0 ? reason::busy_pages : reason::shared_pages);
    const byte_range rest =
      page.begin == each.pages.begin ? byte_range{page.end, each.pages.end} : byte_range{each.pages.begin, page.begin};
    pages_.remove(page.begin == each.pages.begin ? page : byte_range{page.begin, each.pages.end},
                  request_for(each.is_download));
    each.pages = rest;
  }
}

byte_range host_watch::pages_near(std::uint64_t address)
{
  const auto lock  = session_.lock();
  byte_range found = pages_around({address, address + 1});
  for (const id number : overlapping(found))
  {
    if (const byte_range pages = watches_.at(number).pages; !pages.empty())
    {
      found = {std::min(found.begin, pages.begin), std::max(found.end, pages.end)};
    }
  }
  return found;
}

} // namespace races
