#include "checker.h"

#include <stdexcept>
#include <utility>

namespace races
{

checker::checker(memory_caps caps)
    : caps_(caps)
    , graph_([this](node& ready) { check(ready); })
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
  return !recorded || (recorded->place.tick != 0 && graph_.host()->clock.covers(recorded->place));
}

bool checker::is_gated(id stream)
{
  const node_ptr& last = streams_.at(stream).last;
  return last && gates_.any_closed_before(*last);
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
    state.last = fresh = graph_.append(state.last);
  }
  latest_ = fresh->place;
  return fresh;
}

node_ptr checker::add_work(const operation& op, work_kind kind)
{
  node_ptr fresh = append(op.stream);
  fresh->task    = std::make_shared<work>();
  work& task     = *fresh->task;
  task.place     = fresh->place;
  task.kind      = kind;
  task.stream    = op.stream;
  task.name      = op.name;
  task.range     = op.range;
  task.site      = op.site;
  if (op.stream != host_stream)
  {
    const stream_state& state = streams_.at(op.stream);
    task.stream_name          = state.name;
    task.graph_launch         = state.graph_launch;
    task.launch_site          = state.launch_site;
    task.waits                = state.waits;
  }
  ++in_flight_;
  return fresh;
}

void checker::issue_work(operation& op)
{
  if (awaited_footprints_.count(op.object) != 0)
  {
    throw std::invalid_argument{"two kernels have the same number"};
  }
  const node_ptr fresh = add_work(op, op.work_type);
  counts_.kernels += op.work_type == work_kind::kernel ? 1 : 0;
  counts_.copies += op.work_type == work_kind::copy ? 1 : 0;
  counts_.memsets += op.work_type == work_kind::memset ? 1 : 0;
  if (op.object != 0)
  {
    awaited_footprints_.emplace(op.object, fresh);
    return;
  }
  fresh->accesses = std::move(op.accesses);
  graph_.release(*fresh);
}

void checker::take_footprint(operation& op)
{
  // Unknown if a cap was reached meanwhile.
  if (const auto entry = awaited_footprints_.extract(op.object))
  {
    node& kernel           = *entry.mapped();
    kernel.accesses        = std::move(op.accesses);
    kernel.task->inference = op.inference;
    for (const access& each : kernel.accesses)
    {
      kernel.task->inferred_bytes += each.kind == access_kind::inferred_write ? each.range.size() : 0;
      if (constexpr std::size_t most_flags = 8;
          is_atomic(each.kind) && !each.mask && kernel.task->flags.size() < most_flags)
      {
        kernel.task->flags.push_back(each);
      }
    }
    graph_.release(kernel);
  }
}

void checker::allocate(const operation& op)
{
  const byte_range range{op.address, op.address + op.value};
  if (range.empty())
  {
    return;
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
    detector_.retire(graph_.horizon());
  }
}

void checker::check(node& ready)
{
  --in_flight_;
  accesses_since_upkeep_ += ready.accesses.size();
  ready.task->unseen_before = ready.clock.unseen_before;
  for (conflict& pair : detector_.check(ready.task, ready.clock, ready.accesses))
  {
    const auto [low, high] =
      std::minmax({std::pair{pair.first->site, pair.first->name}, std::pair{pair.second->site, pair.second->name}});
    const std::array<id, 5> key{low.first, low.second, high.first, high.second, static_cast<id>(pair.reservation)};
    const auto [at, is_new] = finding_by_sites_.try_emplace(key, findings_.size());
    if (is_new)
    {
      findings_.push_back({std::move(pair), 0});
    }
    ++findings_[at->second].count;
  }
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
      return take_footprint(op);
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
      return gates_.wait(op, append(op.stream));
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
      return graph_.release(*waiter);
    }
    case operation_kind::unseen_signal:
      if (const node_ptr& last = streams_.issue_to(op.stream).last)
      {
        detector_.signal(last->clock);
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
      break;
    case operation_kind::unchecked:
      counts_.unchecked[text_of(op.name)] += op.value;
      break;
    case operation_kind::count:
      throw std::invalid_argument{"the operation has no kind"};
  }
}

void checker::forget_history()
{
  ++counts_.unchecked["history"];
  for (const auto& [number, kernel] : std::exchange(awaited_footprints_, {}))
  {
    graph_.release(*kernel);
  }
  host_wait(graph_.join_all());
}

void checker::apply(operation op)
{
  const std::size_t most_chains = std::max(graph_.chains(), caps_.concurrent_chains);
  dispatch(op);
  bool full = graph_.chains() > most_chains || graph_.unfinished() > caps_.unfinished_operations;
  if (constexpr std::size_t upkeep_interval = 1024; accesses_since_upkeep_ >= upkeep_interval)
  {
    accesses_since_upkeep_ = 0;
    detector_.retire(graph_.horizon());
    full = full || detector_.bytes() > caps_.shadow_bytes;
  }
  if (full)
  {
    forget_history();
  }
}

} // namespace races
