#include "host_watch.h"

#include "footprints.h"
#include "memory_map.h"
#include "page_guard.h"
#include "stream_gates.h"

#include <list>
#include <set>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>
#include <utility>

namespace races
{
namespace
{

struct snapshot
{
  byte_range range;
  std::string bytes;
};

struct watch
{
  position place;
  bool is_download;
  byte_range range;
  byte_range pages; // The protected ones.
  std::vector<snapshot> saved{};
  int steps_left = 1000; // Each access to a neighbour costs two signals.
};

struct watch_state
{
  std::string mode =
    std::getenv("CUDA_EVENTS_RACES_HOST_READS") != nullptr ? std::getenv("CUDA_EVENTS_RACES_HOST_READS") : "pages";
  std::list<watch> watches;
  range_map<position> gpu_writes;
  std::size_t writes_after_sweep = 0;
  std::vector<position> host_nodes;
  std::set<id> fault_sites;
};

watch_state& watching()
{
  return immortal<watch_state>();
}

bool is_known(position place)
{
  return locked_session{}->model.completes(0, place);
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

bool protect(const watch& each, byte_range pages)
{
  return pages.empty() || protect_pages(pages, each.is_download ? PROT_NONE : PROT_READ);
}

// Removes the watches that `matches`, and returns them.
template <class Predicate>
std::list<watch> take_watches(Predicate matches)
{
  const locked_session locked;
  std::list<watch> taken;
  for (auto at = watching().watches.begin(); at != watching().watches.end();)
  {
    if (const auto current = at++; matches(*current))
    {
      taken.splice(taken.end(), watching().watches, current);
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
void drop_watches(Predicate matches)
{
  if (const std::size_t count = take_watches(matches).size(); count != 0)
  {
    count_unchecked("host_transfers", count);
  }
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

template <class Predicate>
void end_watches(Predicate matches)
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
    op.site = current_site();
    emit(std::move(op));
  }
}

std::vector<position>& pending_host_nodes()
{
  std::vector<position>& nodes = watching().host_nodes;
  nodes.erase(std::remove_if(nodes.begin(), nodes.end(), is_known), nodes.end());
  return nodes;
}

// Behind a gate, the host may still use the memory before it lets the copy begin.
bool can_watch(id stream)
{
  constexpr std::size_t most_watches = 1024;

  return watching().mode != "off" && watching().watches.size() < most_watches && pending_host_nodes().empty()
      && !locked_session{}->model.is_gated(stream);
}

void start(watch fresh)
{
  if (protect(fresh, fresh.pages))
  {
    watching().watches.push_back(std::move(fresh));
    emit(operation_kind::watched_transfer);
    return;
  }
  unprotect_pages(fresh.pages); // Some may have changed.
  count_unchecked("host_transfers");
}

} // namespace

bool read_host_memory(byte_range range, void* bytes)
{
  const iovec target{bytes, range.size()};
  const iovec source{reinterpret_cast<void*>(range.begin), range.size()};
  return process_vm_readv(getpid(), &target, 1, &source, 1, 0) == static_cast<ssize_t>(range.size());
}

void restore_protection(byte_range pages)
{
  const locked_session locked;
  for (const bool downloads : {false, true})
  {
    for (const watch& each : watching().watches)
    {
      protect(each, each.is_download == downloads ? each.pages.within(pages) : byte_range{});
    }
  }
}

void watch_upload(id stream, byte_range source)
{
  const locked_session locked;
  bool gpu_may_write = false;
  watching().gpu_writes.for_each(
    source, [&](byte_range, position writer) { gpu_may_write = gpu_may_write || !is_known(writer); });
  if (gpu_may_write || !can_watch(stream))
  {
    return count_unchecked("host_transfers");
  }
  const byte_range pages = pages_inside(source);
  const auto guards      = [&](const watch& each) { return each.pages.overlaps({pages.begin, pages.begin + 1}); };
  if (!pages.empty() && !is_writable(pages.begin)
      && std::none_of(watching().watches.begin(), watching().watches.end(), guards))
  {
    return count_unchecked("host_transfers"); // We would not restore the program's own protection.
  }
  watch fresh{locked->model.latest(), false, source, pages};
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
      return count_unchecked("host_transfers");
    }
  }
  start(std::move(fresh));
}

void watch_download(id stream, byte_range target)
{
  const locked_session locked;
  note_gpu_write(target);
  if (!can_watch(stream))
  {
    return count_unchecked("host_transfers");
  }
  const byte_range pages =
    watching().mode == "all" ? pages_around(target).within(pages_inside(pinned_pages(target))) : pages_inside(target);
  if (pages.within(target).size() < target.size())
  {
    count_unchecked("shared_pages");
  }
  watching().watches.remove_if([&](const watch& older) {
    return older.is_download && older.range.begin == target.begin && older.range.end == target.end;
  });
  if (!pages.empty())
  {
    start({locked->model.latest(), true, target, pages});
  }
}

void note_gpu_write(byte_range range)
{
  const locked_session locked;
  drop_watches([&](const watch& each) { return !each.is_download && each.range.overlaps(range); });
  watching().gpu_writes.assign(range, locked->model.latest());
  if (watching().gpu_writes.size() > 2 * watching().writes_after_sweep)
  {
    watching().gpu_writes.erase_if(is_known);
    watching().writes_after_sweep = watching().gpu_writes.size();
  }
}

void note_kernel_footprint(const footprint& accesses)
{
  if (std::none_of(accesses.begin(), accesses.end(), [](const access& each) { return overlaps_pinned(each.range); }))
  {
    return;
  }
  count_unchecked("zero_copy");
  drop_watches([&](const watch& each) {
    const auto changes_source = [&](const access& touched) {
      return writes(touched.kind) && touched.range.overlaps(each.range);
    };
    return !each.is_download && std::any_of(accesses.begin(), accesses.end(), changes_source);
  });
}

void note_host_node(id stream)
{
  const locked_session locked;
  const id gate = locked->new_id();
  emit(operation_kind::gate, stream, gate);
  emit(operation_kind::release, 0, gate);
  pending_host_nodes().push_back(locked->model.latest());
}

void end_watches_before(id event)
{
  end_watches([&](const watch& each) { return locked_session{}->model.completes(event, each.place); });
}

void end_watches_in(byte_range range)
{
  end_watches([&](const watch& each) { return each.pages.overlaps(range) || each.range.overlaps(range); });
}

void drop_watches_before(id stream)
{
  if (const locked_session locked; !watching().watches.empty())
  {
    const auto event = model_event::after_stream(stream);
    drop_watches([&](const watch& each) { return locked->model.completes(event->get(), each.place); });
  }
}

void drop_all_watches()
{
  drop_watches([](const watch&) { return true; });
}

void unprotect_everything()
{
  for (const watch& each : std::exchange(watching().watches, {}))
  {
    unprotect_pages(each.pages);
  }
}

fault_outcome on_page_fault(std::uint64_t address, bool is_write, bool can_step, const native_stack& stack)
{
  const byte_range touched{address, address + 1};
  const auto guards  = [&](const watch& each) { return each.pages.overlaps(touched); };
  const auto forbids = [&](const watch& each) {
    return guards(each) && each.range.overlaps(touched) && (is_write || each.is_download);
  };
  const auto any = [](auto matches) {
    const locked_session locked;
    return std::any_of(watching().watches.begin(), watching().watches.end(), matches);
  };
  if (!any(guards))
  {
    return fault_outcome::not_ours;
  }
  // The driver itself touches the memory of some copies, which the model checks as copies.
  if (!in_handled_call())
  {
    notice_host_words();
  }
  if (!in_handled_call() && !take_watches(forbids).empty())
  {
    catch_up(); // A kernel that has just finished may have told the host, through a flag.
    operation op           = make_operation(operation_kind::work, host_stream, 0, current_site(&stack));
    op.work_type           = work_kind::host;
    op.accesses            = {{is_write ? access_kind::write : access_kind::read, touched, nullptr}};
    const bool is_new_site = with_lock([&] { return watching().fault_sites.insert(op.site).second; });
    emit(std::move(op));
    is_new_site ? drain() : void(); // The program may be about to abort over what it reads.
    return fault_outcome::resolved;
  }
  const locked_session locked;
  drop_watches([&](watch& each) { return guards(each) && (in_handled_call() || !can_step || --each.steps_left < 0); });
  return any(guards) ? fault_outcome::step_over : fault_outcome::resolved;
}

} // namespace races
