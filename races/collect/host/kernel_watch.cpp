#include "kernel_watch.h"

#include <thread>

namespace races
{
namespace
{

constexpr std::size_t most_guessed = 1024; // Allocations, for one launch.
constexpr int most_told            = 256; // Accesses to one allocation, before its users have finished.

// The host's reads of the pages that work has only read need no watch.
range_map<bool> pages_in(const footprint& accesses)
{
  range_map<bool> pages;
  for (const bool is_written : {false, true})
  {
    for (const access& each : accesses)
    {
      if (writes(each.kind) == is_written)
      {
        pages.assign(pages_around(each.range), is_written);
      }
    }
  }
  return pages;
}

} // namespace

// Beyond registered memory may lie a stack, and we would not restore the program's own protection of it.
bool kernel_watch::start(const live_allocation& memory)
{
  const bool is_managed  = memory.kind == memory_kind::managed;
  const byte_range pages = memory.is_registered ? pages_inside(memory.range) : pages_around(memory.range);
  auto at                = watched_.find(memory.range.end);
  const auto cost =
    static_cast<std::int64_t>(pages.size() - (at != watched_.end() ? at->second.pages.closed_bytes() : 0));
  if (pages.empty() || cost > bytes_left_ || !copies_.can_share_pages() || !copies_.can_watch())
  {
    return false;
  }
  if (at == watched_.end())
  {
    const bool is_read_only =
      memory.is_registered && !pages_.forbids({pages.begin, pages.begin + 1}, true) && !is_writable(pages.begin);
    if (is_read_only || (is_managed && !cuts_.add(pages)) || !catch_faults())
    {
      return false;
    }
    at = watched_.emplace(memory.range.end, watched_memory{memory.range, is_managed, {pages_, pages}}).first;
  }
  bytes_left_ -= cost;
  at->second.use = {};
  return at->second.pages.close();
}

// Structures in managed memory often point to more of it. So a kernel is taken to reach all of it until it has shown
// that it does not.
std::vector<byte_range>
kernel_watch::watch(const std::vector<std::uint64_t>& pointers, id kernel, bool may_follow_pointers)
{
  const auto lock = session_.lock();
  std::map<std::uint64_t, std::pair<live_allocation, bool>> wanted; // With whether it is more than a guess.
  const auto want = [&](std::uint64_t address, bool is_sure) {
    const std::optional<live_allocation> memory = memory_.shared_allocation(address);
    if (memory)
    {
      wanted.try_emplace(memory->range.begin, *memory, is_sure);
    }
    return memory && memory->kind == memory_kind::managed;
  };
  std::for_each(pointers.begin(), pointers.end(), [&](std::uint64_t address) { want(address, true); });
  const auto known   = reaches_.find(kernel);
  bool may_reach_all = may_follow_pointers && known == reaches_.end();
  if (known != reaches_.end())
  {
    for (const std::uint64_t address : known->second)
    {
      may_reach_all = want(address, false) || may_reach_all || !memory_.find(address);
    }
  }
  guesses_left_ = std::min<std::size_t>(guesses_left_ + 4, 16'384);
  for (const byte_range range : memory_.managed_allocations(may_reach_all ? std::min(most_guessed, guesses_left_) : 0))
  {
    guesses_left_ -= wanted.count(range.begin) + watched_.count(range.end) == 0 ? 1 : 0;
    want(range.begin, false);
  }

  std::vector<byte_range> watched;
  if (wanted.empty())
  {
    return watched;
  }
  steps_left_ = std::min<std::int64_t>(steps_left_ + 16, 20'000);
  bytes_left_ = std::min(bytes_left_ + (16 << 20), std::int64_t{64} << 30U);
  for (const bool are_sure : {true, false})
  {
    for (const auto& [begin, each] : wanted)
    {
      if (const auto& [memory, is_sure] = each; is_sure == are_sure && start(memory))
      {
        watched.push_back(memory.is_registered ? pages_inside(memory.range) : memory.range);
      }
    }
  }
  std::sort(watched.begin(), watched.end(), [](byte_range left, byte_range right) { return left.begin < right.begin; });
  return watched;
}

void kernel_watch::add_user(const std::vector<byte_range>& watched, position place)
{
  const auto lock = session_.lock();
  for (const byte_range range : watched)
  {
    std::uint64_t& latest = watched_.upper_bound(range.begin)->second.users[place.chain];
    latest                = std::max(latest, place.tick);
    for (auto page = lock_pages_.lower_bound(pages_around(range).begin); page != lock_pages_.end() && *page < range.end;
         ++page)
    {
      session_.emit_on(range.within({*page, *page + page_size()}), operation_kind::host_unwatched);
      session_.count_unchecked(reason::host_kernels);
    }
  }
}

// Memory that the kernel has reached unforeseen is watched from now on, and from the start of its later launches.
void kernel_watch::add_footprint(const pending_kernel& kernel, const footprint& accesses)
{
  const auto lock = session_.lock();
  reach& reached  = reaches_[kernel.name];
  std::map<std::uint64_t, live_allocation> unwatched;
  const auto add = [&](byte_range part, const live_allocation& memory) {
    const auto is_given = [&](std::uint64_t pointer) { return memory.range.overlaps({pointer, pointer + 1}); };
    if (!memory.is_shared())
    {
      return;
    }
    if (reached.size() < most_guessed && std::none_of(kernel.pointers.begin(), kernel.pointers.end(), is_given))
    {
      reached.insert(memory.range.begin);
    }
    const auto next = std::partition_point(
      kernel.watched.begin(), kernel.watched.end(), [&](byte_range each) { return each.end <= part.begin; });
    if (next == kernel.watched.end() || !next->contains(part))
    {
      unwatched.emplace(memory.range.begin, memory);
    }
  };
  for (const access& touched : accesses)
  {
    if (memory_.may_be_watched(touched.range))
    {
      memory_.for_each(touched.range, add);
      if (writes(touched.kind))
      {
        copies_.drop_uploads_in(touched.range);
      }
    }
  }
  session_.count_unchecked(reason::host_kernels, unwatched.empty() ? 0 : 1, kernel.site);
  for (const auto& [begin, memory] : unwatched)
  {
    if (!session_.completes(0, kernel.place) && start(memory))
    {
      add_user({memory.range}, kernel.place);
    }
  }
}

void kernel_watch::end_completed_watches()
{
  const auto lock = session_.lock();
  for (auto at = watched_.begin(); at != watched_.end();)
  {
    watched_memory& memory = at->second;
    for (auto user = memory.users.begin(); user != memory.users.end();)
    {
      user = session_.completes(0, {user->first, user->second}) ? memory.users.erase(user) : std::next(user);
    }
    memory.use.used.reset();
    if (memory.users.empty())
    {
      memory.pages.relax(memory.pages.range(), true);
    }
    at = memory.users.empty() ? watched_.erase(at) : std::next(at);
  }
}

void kernel_watch::forget(byte_range range)
{
  const auto lock = session_.lock();

  for (auto at = watched_.upper_bound(range.begin); at != watched_.end() && at->second.range.begin < range.end;
       at      = watched_.erase(at))
  {
    at->second.pages.relax(at->second.pages.range(), true);
    session_.emit_on(at->second.range, operation_kind::host_unwatched);
  }
}

// A small allocation's neighbours may have locks on the same page.
void kernel_watch::remove(byte_range range)
{
  const auto lock = session_.lock();
  forget(range);
  cuts_.count_free();
  steps_on_pages_.erase(steps_on_pages_.lower_bound(range.begin), steps_on_pages_.lower_bound(range.end));
  const byte_range own = pages_inside(range);
  for (auto page = lock_pages_.lower_bound(own.begin); page != lock_pages_.end() && *page < own.end;
       page      = lock_pages_.erase(page))
  {
    pages_.remove({*page, *page + page_size()}, page_request::open);
  }
}

void kernel_watch::give_up_all()
{
  const auto lock = session_.lock();
  session_.count_unchecked(reason::host_kernels, watched_.empty() ? 0 : 1);
  forget(everywhere);
}

std::vector<kernel_watch::watched_memory*> kernel_watch::forbidding(byte_range range, bool is_write)
{
  const byte_range pages = pages_around(range);
  std::vector<watched_memory*> found;
  for (auto at = watched_.upper_bound(pages.begin); at != watched_.end() && at->second.range.begin < pages.end; ++at)
  {
    if (at->second.pages.forbids(pages, is_write))
    {
      found.push_back(&at->second);
    }
  }
  return found;
}

bool kernel_watch::is_checked(const watched_memory& memory) const
{
  return std::all_of(memory.users.begin(), memory.users.end(), [&](const auto& user) {
    return session_.model().is_checked({user.first, user.second});
  });
}

bool kernel_watch::has_conflict(byte_range range, bool is_write) const
{
  const footprint others = session_.model().unknown_to_host(range);
  return std::any_of(others.begin(), others.end(), [&](const access& each) { return is_write || writes(each.kind); });
}

bool kernel_watch::is_one_result(byte_range range) const
{
  const auto lock        = session_.lock();
  const footprint others = session_.model().unknown_to_host(range);
  return std::any_of(others.begin(), others.end(), [&](const access& each) {
    return writes(each.kind) && bytes_in(each).count == range.size();
  });
}

// A wait for work that is waiting for the host ends only with our patience. So that shrinks each time.
void kernel_watch::wait_for_users(byte_range range, bool is_write)
{
  using namespace std::chrono_literals;
  const checker& model = session_.lagging_model();
  const auto start     = std::chrono::steady_clock::now();
  for (bool has_caught_up = false; !session_.stopped; has_caught_up = true)
  {
    std::optional<position> awaited;
    bool may_poll = false;
    if (const auto lock = session_.lock(); !stuck_ || model.is_checked(*stuck_))
    {
      may_poll = model.has_polling_kernels();
      for (const watched_memory* memory : forbidding(range, is_write))
      {
        const bool can_tell = memory->use.told < most_told && steps_left_ > 0;
        for (const auto& [chain, tick] : memory->users)
        {
          if (memory->range.overlaps(range) && !model.is_checked({chain, tick})
              && !model.is_gated(position{chain, tick})
              && (!may_poll || !can_tell || (memory->use.told == 0 && !has_caught_up)))
          {
            awaited = {chain, tick};
          }
        }
      }
      if (awaited && has_caught_up
          && std::chrono::steady_clock::now() - start > (may_poll ? patience_with_polling_ : 10s))
      {
        stuck_ = std::exchange(awaited, std::nullopt);
        patience_with_polling_ /= may_poll ? 2 : 1;
      }
    }
    if (!awaited)
    {
      return;
    }
    std::this_thread::sleep_for(std::chrono::steady_clock::now() - start > 1ms ? 50us : 0us);
    reader_.catch_up();
  }
}

bool kernel_watch::must_tell(byte_range range, bool is_write)
{
  wait_for_users(range, is_write);
  const auto lock                            = session_.lock();
  const std::vector<watched_memory*> watches = forbidding(range, is_write);
  return std::any_of(watches.begin(), watches.end(), [&](const watched_memory* memory) {
    const bool is_repeated = !is_write && range.size() == 1 && memory->use.told_reads.count(range.begin) != 0;
    return memory->range.overlaps(range) && (is_checked(*memory) ? has_conflict(range, is_write) : !is_repeated);
  });
}

void kernel_watch::tell(const access& touched, work_kind kind, id site)
{
  {
    const auto lock = session_.lock();
    operation op    = make_operation(operation_kind::work, host_stream, 0, site);
    op.work_type    = kind;
    op.accesses     = {touched};
    session_.emit(std::move(op));
    session_.emit_on(touched.range, operation_kind::host_read);
  }
  session_.check();

  // Unless that was a flag, the rest of a racy loop would only be slow.
  const auto lock = session_.lock();
  for (watched_memory* memory : forbidding(touched.range, true))
  {
    ++memory->use.told;
    memory->use.told_reads.insert(touched.range.begin);
    memory->use.used.reset();
    if (memory->range.overlaps(touched.range) && is_checked(*memory)
        && has_conflict(touched.range, writes(touched.kind)))
    {
      memory->pages.relax(memory->pages.range(), true);
      session_.emit_on(memory->range, operation_kind::host_unwatched);
    }
  }
}

// Opens the pages around this one that allow the same accesses. Returns false if this one does not allow the access.
bool kernel_watch::open_unused(watched_memory& memory, byte_range page, bool is_write)
{
  host_use& use = memory.use;
  if (!use.used)
  {
    use.used = pages_in(session_.model().unknown_to_host(memory.range));
  }
  const bool* const is_written = use.used->find(page.begin);
  if (is_written != nullptr && (*is_written || is_write))
  {
    return false;
  }
  use.window                = std::min(2 * use.window, std::uint64_t{1} << 40U);
  const std::uint64_t block = page.begin / driver_block * driver_block;
  byte_range run =
    memory.pages.range().within({block - std::min(block, use.window - driver_block), block + use.window});
  use.used->for_each(run, [&](byte_range part, bool written) {
    if (written || is_written == nullptr)
    {
      run =
        part.end <= page.begin ? byte_range{part.end, run.end} : byte_range{run.begin, std::min(run.end, part.begin)};
    }
  });
  if (memory.is_managed && !cuts_.add(run))
  {
    return false;
  }
  memory.pages.relax(run, is_written == nullptr);
  return true;
}

// A loop over the other data of a page is followed once or twice. After that, the first access of each is enough.
// Each allocation brings the steps for one page, so that a program which keeps making new ones is followed throughout.
bool kernel_watch::can_step_on(watched_memory& memory, byte_range page)
{
  constexpr int free_steps = 4;
  constexpr int most_steps = 2200;
  if (constexpr std::size_t most_pages = 1U << 16U; steps_on_pages_.size() == most_pages)
  {
    steps_on_pages_.clear();
  }
  const byte_range pages = memory.pages.range();
  if (steps_on_pages_.lower_bound(pages.begin) == steps_on_pages_.lower_bound(pages.end))
  {
    steps_left_ = std::max<std::int64_t>(steps_left_, most_steps);
  }
  int& steps = steps_on_pages_[page.begin];
  steps += steps <= most_steps && ++memory.use.steps > free_steps ? 1 : 0;
  return steps <= most_steps && steps_left_ > 0;
}

void kernel_watch::give_up(watched_memory& memory, byte_range pages)
{
  pages = pages.within(memory.pages.range());
  pages = !memory.is_managed || cuts_.add(pages) ? pages : memory.pages.range();
  const std::optional<live_allocation> allocation = memory_.find(memory.range.begin);
  session_.count_unchecked(reason::host_kernels, memory.use.given_up == 0 ? 1 : 0, allocation ? allocation->site : 0);
  memory.use.given_up = pages.size();
  session_.emit_on(pages.within(memory.range), operation_kind::host_unwatched);
  // The host's own part is likely to go on beyond them, and is opened with them.
  if (memory.use.used)
  {
    memory.use.used->erase(pages);
    open_unused(memory, pages_around({pages.begin, pages.begin + 1}), true);
  }
  memory.pages.relax(pages, true);
}

// A lock's word may next go to the kernel as a futex, which fails on a protected page. So such a page is never
// protected again.
void kernel_watch::let_pass(const page_fault& fault)
{
  constexpr int most_repeats = 20'000;
  const auto lock            = session_.lock();
  const byte_range touched{fault.address, fault.address + 1};
  const byte_range page = pages_around(touched);
  bool is_step          = false;
  for (watched_memory* memory : forbidding(touched, fault.is_write))
  {
    if (fault.is_atomic && (!memory->is_managed || cuts_.add(page)) && lock_pages_.insert(page.begin).second)
    {
      pages_.add(page, page_request::open);
    }
    host_use& use       = memory->use;
    const bool is_known = is_checked(*memory);
    if (is_known && open_unused(*memory, page, fault.is_write))
    {
      continue;
    }
    // A host that polls has nothing else to do, so that costs no steps.
    const bool polls =
      !is_known && !fault.is_write && use.told_reads.count(fault.address) != 0 && fault.address == use.latest;
    use.latest = fault.address;
    if (!is_known && (use.told > most_told || (polls ? ++use.repeats > most_repeats : steps_left_ <= 0)))
    {
      give_up(*memory, memory->pages.range());
    }
    else if (!fault.can_step || fault.is_atomic || (is_known && !can_step_on(*memory, page))
             || (memory->is_managed && !cuts_.add(page)))
    {
      give_up(*memory, {page.begin, page.end + (steps_left_ <= 0 ? 4 * use.given_up : 0)});
    }
    else
    {
      is_step = is_step || !polls;
    }
  }
  steps_left_ -= is_step ? 1 : 0;
}

byte_range kernel_watch::pages_near(std::uint64_t address) const
{
  const auto lock       = session_.lock();
  const byte_range page = pages_around({address, address + 1});
  byte_range found      = page;
  for (auto at = watched_.upper_bound(page.begin); at != watched_.end() && at->second.range.begin < page.end; ++at)
  {
    const byte_range pages = at->second.pages.range();
    found                  = {std::min(found.begin, pages.begin), std::max(found.end, pages.end)};
  }
  return found;
}

} // namespace races
