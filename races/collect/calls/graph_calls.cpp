#include "graph_calls.h"

#include "gate_calls.h"
#include "memory_calls.h"
#include "node_marks.h"
#include "ordering_calls.h"

#include <utility>

namespace races
{

// What the callbacks tell of a node. A disabled one has none.
struct launched_node
{
  bool runs = false;
  started_kernel kernel;
  kernel_ptr dependent; // Its code, if it has a programmatic edge.
  std::optional<unmarked_kernel> unmarked;
  std::optional<transfer> memset;
  CUevent event = nullptr;
};

struct graph_launch
{
  std::shared_ptr<const graph_plan> plan;
  id executable;
  id site;
  std::vector<launched_node> nodes;
  bool runs_program_code;
  launch_slots slots{};
  std::vector<std::uint32_t> slots_taken{};
  launched_node* latest       = nullptr;
  std::uint64_t unknown_nodes = 0;
};

namespace
{

std::shared_ptr<graph_plan> plan_of(collector& tool, CUgraphExec handle)
{
  const auto lock         = tool.session.lock();
  const auto& executables = tool.graphs.executables;
  const auto found        = executables.find(handle);
  return found != executables.end() ? found->second.plan : nullptr;
}

std::size_t count_nodes(const graph_plan& plan, CUgraphNodeType type)
{
  return std::count_if(
    plan.nodes.begin(), plan.nodes.end(), [&](const planned_node& node) { return node.type == type; });
}

// The driver adds kernels of its own, which take grid ids too: one for most copies and memsets, and some where branches
// part or meet.
std::size_t most_grid_ids(const graph_plan& plan)
{
  constexpr std::size_t conditional_kernels = 1024; // The plan does not list them.
  const std::size_t kernels = count_nodes(plan, CU_GRAPH_NODE_TYPE_KERNEL)
                            + (count_nodes(plan, CU_GRAPH_NODE_TYPE_CONDITIONAL) != 0 ? conditional_kernels : 0);
  std::size_t ids           = kernels;
  for (const planned_node& node : plan.nodes)
  {
    ids += 1 + std::max<std::size_t>(node.after.size() + node.overlaps.size(), 1);
  }
  return kernels == 0 ? 0 : std::max(kernels, std::min<std::size_t>(ids, device::exchange::most_launches));
}

void issue_node(collector& tool,
                const stream_info& stream,
                graph_launch& launch,
                std::size_t index,
                std::vector<pending_kernel>& pending)
{
  const planned_node& node    = launch.plan->nodes[index];
  launched_node& launched     = launch.nodes[index];
  const id launch_site        = launch.site;
  const node_content& content = node.content;
  const id site               = content.site != 0 ? content.site : launch_site;
  CUevent event               = launched.event != nullptr ? launched.event : content.event;
  if (!content.is_known)
  {
    tool.session.count_unchecked(reason::graph_nodes);
  }
  switch (node.type)
  {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      if (launched.runs)
      {
        tool.blocks.tell_stale(content.captured, launch_site);
        const launch_details details{
          site, content.arguments, launched.dependent, false, !launch.runs_program_code, true};
        launched.unmarked ? issue_kernel(tool, stream, std::move(*launched.unmarked), details)
                          : issue_kernel(tool, stream, launched.kernel, details, pending);
      }
      return;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
      if (launched.runs)
      {
        tool.blocks.tell_stale(content.captured, launch_site);
        (launched.memset ? *launched.memset : content.copy)
          .issue(tool, stream.number, site, true, !launch.runs_program_code);
      }
      return;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return record_event(tool, stream.number, event, site);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return wait_event(tool, stream.number, event, site);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    {
      live_allocation made{content.memory, memory_kind::stream_ordered, stream.context};
      made.is_graphs = true;
      return add_allocation(tool, stream.number, made, site);
    }
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return tool.memory.free_in_order(stream.number, content.memory.begin, site);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      for (const CUstreamBatchMemOpParams& each : content.memory_operations)
      {
        issue_memory_operation(tool, stream, each);
      }
      return;
    case CU_GRAPH_NODE_TYPE_HOST:
      if (content.runs_program_code)
      {
        signal_unseen(tool, stream.number);
        tool.watch.add_host_node(stream.number);
      }
      return;
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
      signal_unseen(tool, stream.number);
      return tool.session.count_unchecked(reason::external_semaphores);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      tool.session.emit(operation_kind::unseen_wait, stream.number);
      return tool.session.count_unchecked(reason::external_semaphores);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      return tool.session.count_unchecked(reason::conditional_nodes);
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return;
    default:
      return tool.session.count_unchecked(reason::graph_nodes);
  }
}

// If grid ids are further apart than we allowed for, two kernels' marks may be mixed.
void discard_shared_slots(graph_launch& launch)
{
  std::vector<std::uint32_t>& taken = launch.slots_taken;
  std::sort(taken.begin(), taken.end());
  for (launched_node& node : launch.nodes)
  {
    const auto [first, last] = std::equal_range(taken.begin(), taken.end(), node.kernel.slot);
    if (node.kernel.slot != 0 && last - first > 1)
    {
      node.kernel = {node.kernel.name, 0, reason::graph_nodes};
    }
  }
}

void issue_graph(collector& tool, const stream_info& stream, graph_launch& launch)
{
  discard_shared_slots(launch);
  for (std::size_t index = 0; index < launch.nodes.size(); ++index)
  {
    tool.code.locate_constants(launch.nodes[index].kernel.code);
    tool.blocks.ask_about_pools(launch.plan->nodes[index].content.captured);
  }

  std::vector<pending_kernel> pending;
  {
    const auto lock = tool.session.lock();
    // The launches of one executable graph are ordered, in whichever streams. Its handle serves as an event.
    tool.session.emit(operation_kind::wait, stream.number, launch.executable);
    tool.session.emit(operation_kind::begin_graph, stream.number, 0, launch.site);
    for (std::size_t index = 0; index < launch.nodes.size(); ++index)
    {
      operation op = make_operation(operation_kind::graph_node, stream.number);
      op.after     = launch.plan->nodes[index].after;
      tool.session.emit(std::move(op));
      if (const std::vector<std::uint64_t>& overlaps = launch.plan->nodes[index].overlaps; !overlaps.empty())
      {
        operation edges = make_operation(operation_kind::programmatic_edges, stream.number);
        edges.after     = overlaps;
        tool.session.emit(std::move(edges));
      }
      issue_node(tool, stream, launch, index, pending);
    }
    tool.session.emit(operation_kind::end_graph, stream.number);
    tool.session.emit(operation_kind::record, stream.number, launch.executable);
    // The work inside a conditional node is not in the plan, and is counted with that node.
    tool.session.count_unchecked(
      reason::graph_nodes, count_nodes(*launch.plan, CU_GRAPH_NODE_TYPE_CONDITIONAL) == 0 ? launch.unknown_nodes : 0);
    tool.session.count_unchecked(reason::programmatic, launch.plan->unchecked_edges);
  }
  tool.reader.read_when_finished(stream, launch.slots, std::move(pending));
}

// No kernel of ours can linger inside a graph.
void prepare_dependents(collector& tool, const stream_info& stream, graph_launch& launch)
{
  std::uint64_t unclear = 0;
  for (std::size_t index = 0; index < launch.nodes.size(); ++index)
  {
    const planned_node& node = launch.plan->nodes[index];
    if (const std::optional<unmarked_kernel>& unmarked = launch.nodes[index].unmarked)
    {
      unclear += unmarked->is_dependent && unmarked->code->code.may_skip_wait ? 1 : 0;
    }
    else if (!node.overlaps.empty() && node.content.kernel.func != nullptr)
    {
      const kernel_ptr kernel = launch.nodes[index].dependent =
        tool.code.load(node.content.kernel.func, stream.context);
      unclear += !kernel || kernel->code.may_skip_wait ? 1 : 0;
      if (kernel)
      {
        tool.dependents.prepare(stream, *kernel, launch.slots);
      }
    }
  }
  tool.session.count_unchecked(reason::programmatic, unclear);
}

template <class Parameters>
after_call launch_graph(collector& tool, const Parameters& given, const api_call& call)
{
  const auto [graph, handle]              = given; // The two variants name these differently.
  const std::optional<stream_info> stream = tool.streams.running(handle, call);
  const std::shared_ptr<graph_plan> plan  = plan_of(tool, graph);
  if (!stream || !plan)
  {
    return stream ? on_success([&] { tool.session.count_unchecked(reason::unknown_calls); }) : after_call{};
  }
  const bool runs_program_code = std::any_of(
    plan->nodes.begin(), plan->nodes.end(), [](const planned_node& node) { return node.content.runs_program_code; });
  if (runs_program_code) // It may run before the call returns.
  {
    tool.watch.drop_watches_before(*tool.session.event_after_stream(stream->number));
    tool.kernels.give_up_all();
  }
  const auto launch                                    = std::make_shared<graph_launch>(graph_launch{
    plan, id_of(graph), tool.sites.current(), std::vector<launched_node>(plan->nodes.size()), runs_program_code});
  std::vector<std::optional<unmarked_kernel>> unmarked = choose_marks(tool, *stream, graph, *plan, launch->site);
  bool has_marks                                       = false;
  for (std::size_t index = 0; index < unmarked.size(); ++index)
  {
    has_marks = has_marks || (plan->nodes[index].type == CU_GRAPH_NODE_TYPE_KERNEL && !unmarked[index]);
    launch->nodes[index].unmarked = std::move(unmarked[index]);
  }
  launch->slots = tool.reader.reserve_slots(*stream, has_marks ? most_grid_ids(*plan) : 0, {graph, 0});
  prepare_dependents(tool, *stream, *launch);
  this_thread().current_graph = launch.get();
  return [&tool, stream, launch](bool succeeded) {
    this_thread().current_graph = nullptr;
    if (!succeeded)
    {
      return tool.reader.return_slots(launch->slots);
    }
    issue_graph(tool, *stream, *launch);
  };
}

template <class Parameters>
after_call instantiate(collector& tool, const Parameters& given, const api_call&)
{
  return on_success([&] {
    auto plan = std::make_shared<graph_plan>(plan_graph(tool, given.hGraph));
    find_fixed_nodes(tool, *given.phGraphExec, *plan);
    graph_registry& state                 = tool.graphs;
    const auto lock                       = tool.session.lock();
    state.executables[*given.phGraphExec] = {given.hGraph, std::move(plan)};
    state.sources.insert(given.hGraph);
  });
}

after_call destroy_graph(collector& tool, cuGraphDestroy_params& given, const api_call&)
{
  graph_registry& state = tool.graphs;
  CUgraph stand_in      = nullptr;
  if (tool.session.with_lock([&] { return state.sources.count(given.hGraph) == 0; })
      || tool.driver.cuGraphCreate(&stand_in, 0) != CUDA_SUCCESS)
  {
    tool.nodes.forget(given.hGraph);
    return {};
  }
  const auto lock = tool.session.lock();
  state.destroyed_sources.insert(std::exchange(given.hGraph, stand_in));
  return {};
}

after_call destroy_node(collector& tool, const cuGraphDestroyNode_params& given, const api_call&)
{
  fix_graphs_with(tool, given.hNode);
  return {};
}

after_call destroy_executable(collector& tool, const cuGraphExecDestroy_params& given, const api_call&)
{
  graph_registry& state = tool.graphs;
  const auto lock       = tool.session.lock();
  const auto entry      = state.executables.extract(given.hGraphExec);
  if (!entry)
  {
    return {};
  }
  tool.session.emit(operation_kind::destroy_event, 0, id_of(given.hGraphExec));
  CUgraph source = entry.mapped().source;
  state.sources.erase(state.sources.find(source));
  if (state.sources.count(source) != 0 || state.destroyed_sources.erase(source) == 0)
  {
    return {};
  }
  return [&tool, source](bool) {
    tool.nodes.forget(source);
    tool.driver.cuGraphDestroy(source);
  };
}

template <class Parameters>
after_call update_graph(collector& tool, const Parameters& given, const api_call&)
{
  return on_success([&] {
    if (const auto plan = plan_of(tool, given.hGraphExec))
    {
      update_plan(*plan, 0, plan_graph(tool, given.hGraph));
    }
  });
}

// A graph's calls must not overlap, so its plan needs no lock.
void update_node(collector& tool, graph_plan& plan, std::size_t index, const CUDA_KERNEL_NODE_PARAMS& kernel)
{
  set_kernel(tool, plan.nodes[index].content, kernel);
}

void update_node(collector& tool, graph_plan& plan, std::size_t index, const CUDA_KERNEL_NODE_PARAMS_v1& kernel)
{
  set_kernel(tool, plan.nodes[index].content, kernel_of(kernel));
}

void update_node(collector& tool, graph_plan& plan, std::size_t index, const CUDA_MEMCPY3D& copy)
{
  set_copy(tool, plan.nodes[index].content, copy);
}

void update_node(collector& tool, graph_plan& plan, std::size_t index, const CUDA_MEMSET_NODE_PARAMS& memset)
{
  set_memory(tool, plan.nodes[index].content, {memset.dst});
}

void update_node(collector& tool, graph_plan& plan, std::size_t index, CUgraph_st& child)
{
  update_plan(plan, index + 1, plan_graph(tool, &child));
}

template <class Batch>
auto update_node(collector&, graph_plan& plan, std::size_t index, const Batch& batch)
  -> decltype(void(batch.paramArray))
{
  plan.nodes[index].content.memory_operations.assign(batch.paramArray, batch.paramArray + batch.count);
}

// Events, and the rest of a memset, are taken from each launch's callbacks.
void update_node(collector& tool, graph_plan& plan, std::size_t index, const CUgraphNodeParams& any)
{
  switch (any.type)
  {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return set_kernel(tool, plan.nodes[index].content, kernel_of(any.kernel));
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return set_memory(tool, plan.nodes[index].content, {any.memset.dst});
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return update_node(tool, plan, index, any.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return update_node(tool, plan, index, *any.graph.graph);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return update_node(tool, plan, index, any.memOp);
    default:
      return;
  }
}

template <class Parameters, class Content>
after_call set_node(collector& tool, const Parameters& given, Content* content)
{
  return on_success([&, content] {
    const auto plan = plan_of(tool, given.hGraphExec);
    if (plan && plan->index_of.count(given.hNode) != 0)
    {
      update_node(tool, *plan, plan->index_of[given.hNode], *content);
      plan->is_new = plan->is_new || plan->has_branches;
    }
  });
}

template <class Parameters>
after_call set_parameters(collector& tool, const Parameters& given, const api_call&)
{
  return set_node(tool, given, given.nodeParams);
}

after_call set_memset_node(collector& tool, const cuGraphExecMemsetNodeSetParams_params& given, const api_call&)
{
  return set_node(tool, given, given.memsetParams);
}

after_call set_copy_node(collector& tool, const cuGraphExecMemcpyNodeSetParams_params& given, const api_call&)
{
  return set_node(tool, given, given.copyParams);
}

after_call set_child(collector& tool, const cuGraphExecChildGraphNodeSetParams_params& given, const api_call&)
{
  return set_node(tool, given, given.childGraph);
}

} // namespace

void graph_node_begins(collector& tool, const Sanitizer_GraphNodeLaunchData& node)
{
  const bool is_kernel = node.nodeType == CU_GRAPH_NODE_TYPE_KERNEL;
  if (this_thread().current_graph == nullptr || node.isGraphUpload != 0)
  {
    if (is_kernel)
    {
      tool.reader.assign_slot(node.launchData);
    }
    tool.session.count_unchecked(reason::unknown_calls, node.isGraphUpload == 0 && !in_handled_call() ? 1 : 0);
    return;
  }
  graph_launch& launch = *this_thread().current_graph;
  const auto found     = launch.plan->index_of.find(node.node);
  const bool known = found != launch.plan->index_of.end() && launch.plan->nodes[found->second].type == node.nodeType;
  launch.latest    = known ? &launch.nodes[found->second] : nullptr;

  // Even a kernel that we do not follow gets the launch's slots, as its chain shares them.
  started_kernel kernel;
  if (is_kernel && known && launch.latest->unmarked)
  {
    tool.reader.assign_slot(node.launchData, launch.slots);
  }
  else if (is_kernel)
  {
    kernel = start_kernel(
      tool, node.launchData, launch.slots, known ? launch.plan->nodes[found->second].content.kernel.func : nullptr);
    launch.slots_taken.push_back(kernel.slot);
  }
  if (!known)
  {
    ++launch.unknown_nodes;
    return;
  }
  launch.latest->runs   = true;
  launch.latest->kernel = std::move(kernel);
  if (node.nodeType == CU_GRAPH_NODE_TYPE_MEMSET)
  {
    const Sanitizer_MemsetData& memset = node.memsetData;
    launch.latest->memset.emplace().add_graph_memset(
      tool, {memset.address, memset.pitch}, {memset.width * memset.elementSize, memset.height}, memset.value == 0);
  }
}

void graph_node_uses(CUevent event)
{
  if (this_thread().current_graph != nullptr && this_thread().current_graph->latest != nullptr)
  {
    this_thread().current_graph->latest->event = event;
  }
}

void add_graph_handlers(call_table& table)
{
  RACES_ON(cuGraphInstantiate, instantiate);
  RACES_ON(cuGraphInstantiate_v2, instantiate);
  RACES_ON(cuGraphInstantiateWithFlags, instantiate);
  RACES_ON_BOTH(cuGraphInstantiateWithParams, ptsz, instantiate);
  RACES_ON_BOTH(cuGraphLaunch, ptsz, launch_graph);
  RACES_ON(cuGraphDestroy, destroy_graph);
  RACES_ON(cuGraphDestroyNode, destroy_node);
  RACES_ON(cuGraphExecDestroy, destroy_executable);
  RACES_ON(cuGraphExecUpdate, update_graph);
  RACES_ON(cuGraphExecUpdate_v2, update_graph);
  RACES_ON(cuGraphExecKernelNodeSetParams, set_parameters);
  RACES_ON(cuGraphExecKernelNodeSetParams_v2, set_parameters);
  RACES_ON(cuGraphExecBatchMemOpNodeSetParams, set_parameters);
  RACES_ON(cuGraphExecNodeSetParams, set_parameters);
  RACES_ON(cuGraphExecMemcpyNodeSetParams, set_copy_node);
  RACES_ON(cuGraphExecMemsetNodeSetParams, set_memset_node);
  RACES_ON(cuGraphExecChildGraphNodeSetParams, set_child);
}

} // namespace races
