#include "checker.h"

#include <stdexcept>
#include <utility>

namespace races
{

namespace
{

void summarise_accesses(node& kernel)
{
  for (const access& each : kernel.accesses)
  {
    kernel.task->inferred_bytes += each.kind == access_kind::inferred_write ? each.range.size() : 0;
    if (constexpr std::size_t most_flags = 8;
        is_atomic(each.kind) && !each.mask && kernel.task->flags.size() < most_flags)
    {
      kernel.task->flags.push_back(each);
    }
  }
}

// The two directions between two call sites lack different waits, and each test has findings of its own.
std::array<id, 7> key_of(const work& first, const work& second, doubt reservation, std::size_t behind)
{
  return {first.site, first.name, second.site, second.name, static_cast<id>(reservation), behind, second.test};
}

} // namespace

checker::checker(memory_caps caps)
    : caps_(caps)
    , graph_([this](const node_ptr& ready) { check(ready); })
{}

const std::string& checker::text_of(id name) const
{
  static const std::string& none = *new std::string; // Exit handlers still report.
  const auto found               = names_.find(name);
  return found != names_.end() ? found->second : none;
}

bool checker::completes(id event, position place) const
{
  const node_ptr recorded = streams_.recorded(event);
  return graph_.host()->clock.covers(place) || (recorded && recorded->clock.covers(place));
}

bool checker::host_knows(id event) const
{
  const node_ptr recorded = streams_.recorded(event);
  return !recorded || graph_.host()->clock.covers(recorded->clock);
}

bool checker::is_gated(id stream)
{
  const node_ptr& last = streams_.at(stream).last;
  return last && gates_.any_closed_before(*last);
}

bool checker::is_event_gated(id event) const
{
  const node_ptr recorded = streams_.recorded(event);
  return recorded && gates_.any_closed_before(*recorded);
}

bool checker::is_gated(position place) const
{
  const node* const unfinished = graph_.unfinished_at(place);
  return unfinished != nullptr && gates_.any_closed_before(*unfinished);
}

footprint checker::unknown_to_host(byte_range range) const
{
  footprint found;
  const auto add = [&](const work_ptr& by, const access& common) {
    if (!signals_.may_know(*by))
    {
      found.push_back(common);
    }
  };
  detector_.for_each_unordered(range, graph_.host()->clock, std::cref(add));
  return found;
}

node_ptr checker::append(id stream)
{
  node_ptr fresh;
  if (stream == host_stream)
  {
    fresh = graph_.append(nullptr);
    graph_.set_host(fresh);
  }
  else
  {
    stream_state& state = streams_.issue_to(stream);
    state.last = fresh = graph_.append(state.last, state.launch_tick);
    state.overlap.reset();
  }
  latest_ = fresh->place;
  return fresh;
}

void checker::add_task(node& fresh, const operation& op, work_kind kind)
{
  fresh.task          = std::make_shared<work>();
  work& task          = *fresh.task;
  task.place          = fresh.place;
  task.kind           = kind;
  task.stream         = op.stream;
  task.name           = op.name;
  task.range          = op.range;
  task.site           = op.site;
  task.traits         = op.traits;
  task.test           = test_;
  task.ends_with_test = ends_with_test_;
  if (op.stream != host_stream)
  {
    const stream_state& state = streams_.at(op.stream);
    task.stream_name          = state.name;
    task.graph_launch         = state.graph_launch;
    task.launch_site          = state.launch_site;
    task.waits                = state.waits;
  }
  if (!stale_blocks_.empty())
  {
    task.add_details().stale_blocks = stale_blocks_;
  }
  unchecked_.add_work(task, fresh.clock);
  ++in_flight_;
}

node_ptr checker::add_work(const operation& op, work_kind kind)
{
  const node_ptr last = op.stream != host_stream ? streams_.issue_to(op.stream).last : nullptr;
  node_ptr fresh      = append(op.stream);
  add_task(*fresh, op, kind);
  fresh->task->follows_work = last && !graph_.host()->clock.covers(last->clock);
  blocks_.add_work(op.stream, last, fresh);
  stale_blocks_.clear();
  return fresh;
}

checker::running_kernel checker::add_kernel(const operation& op)
{
  stream_state& state    = streams_.issue_to(op.stream);
  const node_ptr earlier = state.last;
  const node_ptr chain   = state.overlap ? state.overlap->before_latest : nullptr;
  const node_ptr early   = streams_.begin_kernel(state, op.traits);
  if (early)
  {
    add_task(*early, op, work_kind::kernel);
    early->task->add_details().grid_wait = earlier;
    early->task->add_details().chain     = chain;
  }
  std::optional<launch_overlap> overlap = std::move(state.overlap);
  const node_ptr whole                  = add_work(op, work_kind::kernel);
  state.overlap                         = std::move(overlap);
  return {whole, early};
}

void checker::release(const running_kernel& kernel)
{
  if (kernel.early)
  {
    graph_.release(*kernel.early);
  }
  graph_.release(*kernel.whole);
}

void checker::issue_work(operation& op)
{
  if (awaited_footprints_.count(op.object) != 0)
  {
    throw std::invalid_argument{"two kernels have the same number"};
  }
  const bool is_kernel            = op.work_type == work_kind::kernel && op.stream != host_stream;
  const running_kernel fresh      = is_kernel ? add_kernel(op) : running_kernel{add_work(op, op.work_type), nullptr};
  fresh.whole->task->writes_zeros = op.work_type == work_kind::memset && op.value == 1;
  counts_.copies += op.work_type == work_kind::copy ? 1 : 0;
  counts_.memsets += op.work_type == work_kind::memset ? 1 : 0;
  if (op.object != 0)
  {
    awaited_footprints_.emplace(op.object, fresh);
    polling_kernels_ += (op.traits & may_poll) != 0 ? 1 : 0;
    signals_.watch(op.object, fresh.whole, std::move(op.accesses));
    return;
  }
  for (const access& each : op.accesses)
  {
    if (op.stream == host_stream && writes(each.kind))
    {
      signals_.add_host_write(each.range);
    }
  }
  const bool is_unpatched = op.accesses.empty() && (op.traits & is_remembered) == 0;
  if (op.work_type == work_kind::kernel && !is_unpatched)
  {
    set_footprint(fresh, op);
  }
  else
  {
    fresh.whole->accesses = std::move(op.accesses);
  }
  release(fresh);
}

void checker::add_early_part(operation& op)
{
  const auto found = awaited_footprints_.find(op.object);
  if (found == awaited_footprints_.end())
  {
    return;
  }
  const auto& [whole, early] = found->second;
  if (op.kind == operation_kind::early_footprint)
  {
    (early ? early : whole)->accesses = std::move(op.accesses);
  }
  else if (early)
  {
    for (const access& each : op.accesses)
    {
      early->task->add_details().lines.push_back({each, op.site});
    }
  }
}

void checker::set_footprint(const running_kernel& kernel, operation& op)
{
  work& task = *kernel.whole->task;
  kernel.whole->accesses.reserve(op.accesses.size());
  for (access& each : op.accesses)
  {
    if (each.kind >= access_kind::guessed_read)
    {
      task.add_details().guesses.push_back(each);
    }
    if (each.kind < access_kind::likely_part)
    {
      (each.kind == access_kind::partial_read ? task.add_details().partial_reads : kernel.whole->accesses)
        .push_back(std::move(each));
    }
  }
  for (node* const part : {kernel.whole.get(), kernel.early.get()})
  {
    if (part != nullptr)
    {
      part->task->inference = op.inference;
      part->task->traits |= op.traits & system_stores;
      summarise_accesses(*part);
    }
  }
  counts_.kernels += op.value == 0 ? 1 : 0;
  counts_.marked_kernels += op.value == 0 && (task.traits & is_remembered) == 0 ? 1 : 0;
}

void checker::add_footprint(operation& op)
{
  const auto entry = awaited_footprints_.extract(op.object);
  if (!entry) // A cap was reached meanwhile.
  {
    return;
  }
  const auto& [whole, early] = entry.mapped();
  const work& task           = *whole->task;
  set_footprint(entry.mapped(), op);
  polling_kernels_ -= (task.traits & may_poll) != 0 ? 1 : 0;
  signals_.add_footprint(op.object, whole, early);
  release(entry.mapped());
}

void checker::add_stale_block(const operation& op)
{
  const auto free = std::make_shared<work>();
  free->kind      = work_kind::block_free;
  free->site      = op.free_site;
  if (!range_of(op).empty())
  {
    stale_blocks_.push_back({range_of(op), op.memory, op.site, 0, free, op.name});
  }
}

void checker::add_gate(const operation& op)
{
  if (op.condition != gate_condition::released)
  {
    const node_ptr arrival = append(op.stream);
    arrival->gate          = op.object;
    graph_.release(*arrival);
  }
  gates_.wait(op, append(op.stream));
}

void checker::allocate(const operation& op)
{
  const byte_range range = range_of(op);
  if (range.empty())
  {
    return;
  }
  if (op.memory == memory_kind::pinned || op.memory == memory_kind::managed)
  {
    unchecked_.add_host_memory();
  }
  if (op.stream == host_stream)
  {
    const std::uint64_t tick = graph_.next_tick();
    memory_.add({range, op.memory, op.site, tick, nullptr}, graph_.oldest_unfinished());
    return;
  }
  const node_ptr fresh = add_work(op, work_kind::allocation);
  memory_.add({range, op.memory, op.site, fresh->place.tick, nullptr}, graph_.oldest_unfinished());
  fresh->accesses = {{access_kind::write, range, nullptr}};
  graph_.release(*fresh);
}

void checker::free(const operation& op)
{
  if (const allocations::pointer memory = memory_.at(op.address, graph_.next_tick()))
  {
    const node_ptr fresh = add_work(op, work_kind::free);
    fresh->accesses      = {{access_kind::write, memory->range, nullptr}};
    memory->freed_by     = fresh->task;
    graph_.release(*fresh);
  }
}

void checker::host_wait(const node_ptr& completed)
{
  if (completed)
  {
    gates_.open_before(*completed);
    graph_.set_host(graph_.join(graph_.host(), completed));
    host_has_waited_ = true;
  }
}

void checker::allocate_block(const operation& op)
{
  if (const allocations::pointer whole = memory_.at(op.address, graph_.next_tick());
      whole && op.memory == memory_kind::device && whole->range.size() != op.value)
  {
    whole->segment_of = op.name;
  }
  blocks_.allocate(op);
}

void checker::add_unchecked(const operation& op)
{
  std::optional<position> within;
  id site = op.site;
  if (const auto kernel = awaited_footprints_.find(op.object); kernel != awaited_footprints_.end())
  {
    within = kernel->second.whole->place;
    site   = kernel->second.whole->task->site;
  }
  else if (op.stream != host_stream)
  {
    within = latest_;
  }
  unchecked_.add(text_of(op.name), site, op.value, within);
}

// A variable becomes known with the first kernel that reads it. No free of a pinned block is told, so such a block may
// be older than the allocation.
void checker::find_blocks(conflict& pair) const
{
  const bool is_constant =
    pair.first_access == access_kind::possible_read || pair.second_access == access_kind::possible_read;
  const auto block_of = [&](const work& side) {
    const allocations::pointer block = blocks_.used_at(pair.address, side.place.tick);
    const bool is_stale =
      block && block->memory == memory_kind::pinned && pair.memory && block->tick < pair.memory->tick;
    return block && !is_stale && (block->memory == memory_kind::constant) == is_constant ? block : nullptr;
  };
  const allocations::pointer first  = is_constant ? nullptr : block_of(*pair.first);
  const allocations::pointer second = pair.first->kind != work_kind::block_free ? block_of(*pair.second) : nullptr;
  if (first || second)
  {
    pair.memory = *(first ? first : second);
  }
  pair.is_reused = second && !is_constant && second->tick > pair.first->place.tick;
  if (first && pair.is_reused)
  {
    pair.later_memory = *second;
  }
}

bool checker::has_live_block(const conflict& pair) const
{
  const allocations::pointer block = blocks_.at(pair.address, ~std::uint64_t{0});
  return block && pair.memory && block->tick == pair.memory->tick;
}

// Returns its number.
std::size_t checker::add_finding(conflict pair, std::size_t behind)
{
  if (pair.reservation == doubt::none && pair.first->ends_with_test && pair.first->test != pair.second->test)
  {
    pair.reservation = doubt::earlier_test;
  }
  const auto [at, is_new] =
    finding_by_sites_.try_emplace(key_of(*pair.first, *pair.second, pair.reservation, behind), findings_.size());
  causes_.add(at->second + 1, pair);
  if (is_new)
  {
    if (pair.reservation == doubt::none)
    {
      racing_origins_.emplace(pair.first->site, pair.first->name);
    }
    find_blocks(pair);
    findings_.push_back({std::move(pair), 0, behind});
  }
  ++findings_[at->second].count;
  return at->second + 1;
}

void checker::check(const node_ptr& ready)
{
  if (ready->gate != 0)
  {
    return gates_.arrive(ready->gate);
  }
  --in_flight_;
  accesses_checked_ += ready->accesses.size();
  work& task          = *ready->task;
  task.unseen_before  = ready->clock.unseen_before;
  task.earliest_start = ready->clock.earliest_start;
  causes_.remember_clock(task, ready->clock);
  if (task.signal_tick != 0)
  {
    signals_.signal(ready->clock, task.signal_tick); // Gates may have added to its clock since its footprint came.
  }
  gates_.add_work(ready);
  const auto buffer_at = [&](std::uint64_t address) {
    allocations::pointer found = blocks_.at(address, task.place.tick);
    found                      = found ? found : memory_.at(address, task.place.tick);
    return found ? found->range.begin : address;
  };
  suspicions_.add_work(task, ready->clock, ready->accesses, std::cref(buffer_at));
  if (constexpr std::uint64_t patience = 100'000; ++works_checked_ > patience)
  {
    report_suspicions_before(works_checked_ - patience);
  }
  for (conflict& pair : detector_.check(ready->task, ready->clock, ready->accesses))
  {
    if (pair.reservation == doubt::guessed_footprint)
    {
      suspicions_.add(std::move(pair), works_checked_);
      continue;
    }
    std::vector<conflict> hidden = std::exchange(pair.hidden, {});
    const std::size_t number     = add_finding(std::move(pair), 0);
    for (conflict& each : hidden)
    {
      add_finding(std::move(each), number);
    }
  }
}

void checker::report_suspicions_before(std::uint64_t time)
{
  for (conflict& pair : suspicions_.take_older_than(time))
  {
    if (finding_by_sites_.count(key_of(*pair.first, *pair.second, doubt::none, 0)) == 0
        && finding_by_sites_.count(key_of(*pair.second, *pair.first, doubt::none, 0)) == 0)
    {
      pair.hidden.clear();
      add_finding(std::move(pair), 0);
    }
  }
}

// A use that has a race of its own needs no warning that it might.
void checker::settle()
{
  for (conflict& pair : blocks_.settle())
  {
    if (racing_origins_.count({pair.first->site, pair.first->name}) == 0)
    {
      add_finding(std::move(pair), 0);
    }
  }
  detector_.settle_reuses(graph_.oldest_unfinished());
}

void checker::dispatch(operation& op)
{
  switch (op.kind)
  {
    case operation_kind::define_name:
      names_[op.name] = std::move(op.text);
      break;
    case operation_kind::create_stream:
      streams_.create(op);
      ++counts_.streams;
      break;
    case operation_kind::name_stream:
      streams_.at(op.stream).name = op.name;
      break;
    case operation_kind::destroy_stream:
      return streams_.destroy(op.stream);
    case operation_kind::work:
      return issue_work(op);
    case operation_kind::footprint:
      return add_footprint(op);
    case operation_kind::record:
      return streams_.record(op);
    case operation_kind::record_context:
      return streams_.record_context(op);
    case operation_kind::copy_event:
      return streams_.copy_event(op.object, op.value);
    case operation_kind::destroy_event:
      return streams_.destroy_event(op.object);
    case operation_kind::wait:
      return streams_.wait(op);
    case operation_kind::context_wait:
      return streams_.context_wait(op);
    case operation_kind::host_wait:
      return host_wait(streams_.recorded(op.object));
    case operation_kind::gate:
      return add_gate(op);
    case operation_kind::write_value:
    {
      const node_ptr writer = append(op.stream);
      gates_.write(op, writer);
      return graph_.release(*writer);
    }
    case operation_kind::release:
      return gates_.open_by_host(op.object);
    case operation_kind::unseen_wait:
    {
      const node_ptr waiter = append(op.stream);
      graph_.add_unseen_edges(*waiter);
      unseen_ = graph_.join(unseen_, waiter);
      return graph_.release(*waiter);
    }
    case operation_kind::unseen_signal:
      if (const node_ptr& last = streams_.issue_to(op.stream).last)
      {
        signals_.signal(last->clock, graph_.next_tick());
        unseen_ = graph_.join(unseen_, last);
      }
      break;
    case operation_kind::begin_graph:
      return streams_.begin_graph(op, ++counts_.graph_launches);
    case operation_kind::graph_node:
      return streams_.begin_graph_node(op);
    case operation_kind::end_graph:
      return streams_.end_graph(op.stream);
    case operation_kind::allocate:
      return allocate(op);
    case operation_kind::free:
      return free(op);
    case operation_kind::watched_transfer:
      ++counts_.host_transfers;
      unchecked_.add_host_memory();
      break;
    case operation_kind::unchecked:
      return add_unchecked(op);
    case operation_kind::join_event:
      return streams_.join_event(op.object, op.value);
    case operation_kind::reuse:
      if (const node_ptr completed = streams_.recorded(op.object); completed && !range_of(op).empty())
      {
        detector_.add_reuse({range_of(op), completed, op.stream, graph_.next_tick()});
      }
      break;
    case operation_kind::host_read:
      if (!range_of(op).empty())
      {
        signals_.add_host_read(range_of(op));
      }
      break;
    case operation_kind::host_unwatched:
      if (!range_of(op).empty())
      {
        signals_.add_host_read(range_of(op));
        signals_.add_host_write(range_of(op), true);
      }
      break;
    case operation_kind::early_footprint:
    case operation_kind::early_line:
      return add_early_part(op);
    case operation_kind::programmatic_edges:
      return streams_.add_programmatic_edges(op);
    case operation_kind::allocate_block:
      return allocate_block(op);
    case operation_kind::free_block:
      return blocks_.free(op);
    case operation_kind::stale_block:
      return add_stale_block(op);
    case operation_kind::begin_test:
      keep_displaced_accesses(); // An earlier test's access must not hide that of a shared fixture.
      test_           = op.object;
      ends_with_test_ = op.value == 1;
      break;
    case operation_kind::count:
      throw std::invalid_argument{"the operation has no kind"};
  }
}

void checker::forget_history(reason cap)
{
  ++counts_.unchecked[key_of(cap)];
  signals_.finish();
  for (const auto& [number, kernel] : std::exchange(awaited_footprints_, {}))
  {
    release(kernel);
  }
  polling_kernels_ = 0;
  host_wait(graph_.join_all());
}

void checker::issue(operation op)
{
  const std::size_t most_chains = std::max(graph_.chains(), caps_.concurrent_chains);
  if ((op.kind == operation_kind::record || op.kind == operation_kind::wait) && has_ordered_.insert(op.site).second)
  {
    ordering_sites_.push_back(op.site);
  }
  dispatch(op);
  if (graph_.chains() > most_chains)
  {
    forget_history(reason::stream_limit);
  }
  if (graph_.unfinished() > caps_.unfinished_operations && !check_ready()
      && graph_.unfinished() > caps_.unfinished_operations)
  {
    forget_history(reason::operation_limit);
  }
}

bool checker::check_ready(std::size_t most)
{
  for (const std::size_t start = accesses_checked_; accesses_checked_ - start < most && graph_.finish_next();)
  {
    ++accesses_checked_; // An operation without accesses takes time too.
    settle();
    if (constexpr std::size_t upkeep_interval = 2048; accesses_checked_ >= next_upkeep_)
    {
      next_upkeep_ = accesses_checked_ + upkeep_interval;
      detector_.retire(graph_.horizon());
      if (detector_.bytes() + blocks_.bytes() > caps_.shadow_bytes && !host_has_waited_)
      {
        forget_history(reason::history);
      }
    }
  }
  settle();
  if (!graph_.has_ready() && std::exchange(host_has_waited_, false))
  {
    detector_.retire(graph_.horizon());
  }
  return graph_.has_ready();
}

void checker::finish()
{
  signals_.finish();
  gates_.open_before(*graph_.join_all());
  blocks_.finish();
  check_ready();
  report_suspicions();
}

} // namespace races
