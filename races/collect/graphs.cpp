#include "graphs.h"

#include "call_sites.h"
#include "graph_plan.h"
#include "host_watch.h"
#include "memory_map.h"
#include "node_sites.h"
#include "ordering.h"
#include "stream_gates.h"

#include <set>
#include <utility>

namespace races
{
namespace
{

struct executable
{
  CUgraph source;
  std::shared_ptr<graph_plan> plan;
};

// The driver names a launch's nodes by their handles in the source graph only while that exists. So its destruction is
// put off until its executable graphs are gone.
struct graph_state
{
  std::unordered_map<CUgraphExec, executable> executables;
  std::multiset<CUgraph> sources;
  std::set<CUgraph> destroyed_sources;
};

// What the callbacks tell of a node. A disabled one has none.
struct launched_node
{
  bool runs = false;
  started_kernel kernel;
  std::optional<transfer> memset;
  CUevent event = nullptr;
};

struct graph_launch
{
  std::shared_ptr<const graph_plan> plan;
  id executable;
  launch_slots slots;
  std::vector<launched_node> nodes;
  std::vector<std::uint32_t> slots_taken{};
  launched_node* latest       = nullptr;
  std::uint64_t unknown_nodes = 0;
};

thread_local graph_launch* current_graph = nullptr;

std::shared_ptr<graph_plan> plan_of(CUgraphExec handle)
{
  const locked_session locked;
  const auto& executables = immortal<graph_state>().executables;
  const auto found        = executables.find(handle);
  return found != executables.end() ? found->second.plan : nullptr;
}

void issue_node(const stream_info& stream,
                id launch_site,
                const planned_node& node,
                const launched_node& launched,
                std::vector<pending_kernel>& pending)
{
  const node_content& content = node.content;
  const id site               = content.site != 0 ? content.site : launch_site;
  CUevent event               = launched.event != nullptr ? launched.event : content.event;
  if (!content.is_known)
  {
    count_unchecked("graph_nodes");
  }
  switch (node.type)
  {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return launched.runs ? issue_kernel(stream.number, site, launched.kernel, content.arguments, pending) : void();
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return launched.runs ? content.copy.issue(stream.number, site, true) : void();
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return launched.memset ? launched.memset->issue(stream.number, site, true) : void();
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return record_event(stream.number, event, site);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return wait_event(stream.number, event, site);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      return allocate_in_order(stream.number, content.memory, site);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return free_in_order(stream.number, content.memory.begin, site);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      for (const CUstreamBatchMemOpParams& each : content.memory_operations)
      {
        issue_memory_operation(stream, each);
      }
      return;
    case CU_GRAPH_NODE_TYPE_HOST:
      signal_unseen(stream.number);
      return note_host_node(stream.number);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
      signal_unseen(stream.number);
      return count_unchecked("external_semaphores");
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      emit(operation_kind::unseen_wait, stream.number);
      return count_unchecked("external_semaphores");
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      return count_unchecked("conditional_nodes");
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return;
    default:
      return count_unchecked("graph_nodes");
  }
}

// Grid ids are consecutive as far as we have seen. If they are not, two kernels' marks may be mixed.
void discard_shared_slots(graph_launch& launch)
{
  std::vector<std::uint32_t>& taken = launch.slots_taken;
  std::sort(taken.begin(), taken.end());
  for (launched_node& node : launch.nodes)
  {
    const auto [first, last] = std::equal_range(taken.begin(), taken.end(), node.kernel.slot);
    if (node.kernel.slot != 0 && last - first > 1)
    {
      node.kernel = {node.kernel.name, 0, "graph_nodes"};
    }
  }
}

void issue_graph(const stream_info& stream, graph_launch& launch)
{
  discard_shared_slots(launch);
  const id site = current_site();
  std::vector<pending_kernel> pending;
  {
    const locked_session locked;
    // The launches of one executable graph are ordered, in whichever streams. Its handle serves as an event.
    emit(operation_kind::wait, stream.number, launch.executable);
    emit(operation_kind::begin_graph, stream.number, 0, site);
    for (std::size_t index = 0; index < launch.nodes.size(); ++index)
    {
      operation op = make_operation(operation_kind::graph_node, stream.number);
      op.after     = launch.plan->nodes[index].after;
      emit(std::move(op));
      issue_node(stream, site, launch.plan->nodes[index], launch.nodes[index], pending);
    }
    emit(operation_kind::end_graph, stream.number);
    emit(operation_kind::record, stream.number, launch.executable);
    for (const auto& [reason, count] :
         {std::pair{"graph_nodes", launch.unknown_nodes}, std::pair{"programmatic", launch.plan->programmatic_edges}})
    {
      count != 0 ? count_unchecked(reason, count) : void();
    }
  }
  read_when_finished(stream, launch.slots, std::move(pending));
}

template <class Parameters>
after_call launch_graph(const Parameters& given, const api_call& call)
{
  const auto [graph, handle]                   = given; // The two variants name these differently.
  const std::optional<stream_info> stream      = running_stream(handle, call);
  const std::shared_ptr<const graph_plan> plan = plan_of(graph);
  if (!stream || !plan)
  {
    return stream ? on_success([] { count_unchecked("unknown_calls"); }) : after_call{};
  }
  const auto count = [&](CUgraphNodeType type) {
    return std::count_if(
      plan->nodes.begin(), plan->nodes.end(), [&](const planned_node& node) { return node.type == type; });
  };
  if (count(CU_GRAPH_NODE_TYPE_HOST) != 0) // It may run before the call returns.
  {
    drop_watches_before(stream->number);
  }
  constexpr std::size_t conditional_kernels = 1024; // The plan does not list them.
  const launch_slots slots = reserve_slots(stream->context,
                                           count(CU_GRAPH_NODE_TYPE_KERNEL)
                                             + (count(CU_GRAPH_NODE_TYPE_CONDITIONAL) != 0 ? conditional_kernels : 0));
  const auto launch        = std::make_shared<graph_launch>(
    graph_launch{plan, id_of(graph), slots, std::vector<launched_node>(plan->nodes.size())});
  current_graph = launch.get();
  return [stream, launch](bool succeeded) {
    current_graph = nullptr;
    succeeded ? issue_graph(*stream, *launch) : return_slots(launch->slots);
  };
}

template <class Parameters>
after_call instantiate(const Parameters& given, const api_call&)
{
  return on_success([&given] {
    auto plan          = std::make_shared<graph_plan>(plan_graph(given.hGraph));
    graph_state& state = immortal<graph_state>();
    const locked_session locked;
    state.executables[*given.phGraphExec] = {given.hGraph, std::move(plan)};
    state.sources.insert(given.hGraph);
  });
}

after_call destroy_graph(cuGraphDestroy_params& given, const api_call&)
{
  graph_state& state = immortal<graph_state>();
  CUgraph stand_in   = nullptr;
  if (with_lock([&] { return state.sources.count(given.hGraph) == 0; })
      || driver.cuGraphCreate(&stand_in, 0) != CUDA_SUCCESS)
  {
    forget_node_sites(given.hGraph);
    return {};
  }
  const locked_session locked;
  state.destroyed_sources.insert(std::exchange(given.hGraph, stand_in));
  return {};
}

after_call destroy_executable(const cuGraphExecDestroy_params& given, const api_call&)
{
  graph_state& state = immortal<graph_state>();
  const locked_session locked;
  const auto entry = state.executables.extract(given.hGraphExec);
  if (!entry)
  {
    return {};
  }
  emit(operation_kind::destroy_event, 0, id_of(given.hGraphExec));
  CUgraph source = entry.mapped().source;
  state.sources.erase(state.sources.find(source));
  if (state.sources.count(source) != 0 || state.destroyed_sources.erase(source) == 0)
  {
    return {};
  }
  return [source](bool) {
    forget_node_sites(source);
    driver.cuGraphDestroy(source);
  };
}

template <class Parameters>
after_call update_graph(const Parameters& given, const api_call&)
{
  return on_success([&given] {
    if (const auto plan = plan_of(given.hGraphExec))
    {
      update_plan(*plan, 0, plan_graph(given.hGraph));
    }
  });
}

// A graph's calls must not overlap, so its plan needs no lock.
void update_node(graph_plan& plan, std::size_t index, const CUDA_KERNEL_NODE_PARAMS& kernel)
{
  plan.nodes[index].content.arguments = arguments_of(kernel);
}

void update_node(graph_plan& plan, std::size_t index, const CUDA_KERNEL_NODE_PARAMS_v1& kernel)
{
  plan.nodes[index].content.arguments = inspect_arguments(kernel.func, kernel.kernelParams, kernel.extra);
}

void update_node(graph_plan& plan, std::size_t index, const CUDA_MEMCPY3D& copy)
{
  plan.nodes[index].content.copy = copy_3d(copy);
}

void update_node(graph_plan& plan, std::size_t index, CUgraph_st& child)
{
  update_plan(plan, index + 1, plan_graph(&child));
}

template <class Batch>
auto update_node(graph_plan& plan, std::size_t index, const Batch& batch) -> decltype(void(batch.paramArray))
{
  plan.nodes[index].content.memory_operations.assign(batch.paramArray, batch.paramArray + batch.count);
}

// Memsets and events are taken from each launch's callbacks.
void update_node(graph_plan& plan, std::size_t index, const CUgraphNodeParams& any)
{
  switch (any.type)
  {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      plan.nodes[index].content.arguments = arguments_of(any.kernel);
      return;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return update_node(plan, index, any.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return update_node(plan, index, *any.graph.graph);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return update_node(plan, index, any.memOp);
    default:
      return;
  }
}

template <class Parameters, class Content>
after_call set_node(const Parameters& given, Content* content)
{
  return on_success([&given, content] {
    const auto plan = plan_of(given.hGraphExec);
    if (plan && plan->index_of.count(given.hNode) != 0)
    {
      update_node(*plan, plan->index_of[given.hNode], *content);
    }
  });
}

template <class Parameters>
after_call set_parameters(const Parameters& given, const api_call&)
{
  return set_node(given, given.nodeParams);
}

after_call set_copy(const cuGraphExecMemcpyNodeSetParams_params& given, const api_call&)
{
  return set_node(given, given.copyParams);
}

after_call set_child(const cuGraphExecChildGraphNodeSetParams_params& given, const api_call&)
{
  return set_node(given, given.childGraph);
}

} // namespace

void graph_node_begins(const Sanitizer_GraphNodeLaunchData& node)
{
  const bool is_kernel = node.nodeType == CU_GRAPH_NODE_TYPE_KERNEL;
  if (current_graph == nullptr || node.isGraphUpload != 0)
  {
    return is_kernel ? void(assign_slot(node.launchData)) : void();
  }
  graph_launch& launch = *current_graph;
  // Even a kernel that we do not follow gets the launch's slots, as its chain shares them.
  const started_kernel kernel = is_kernel ? start_kernel(node.launchData, launch.slots) : started_kernel{};
  launch.slots_taken.push_back(kernel.slot);

  const auto found = launch.plan->index_of.find(node.node);
  const bool known = found != launch.plan->index_of.end() && launch.plan->nodes[found->second].type == node.nodeType;
  launch.latest    = known ? &launch.nodes[found->second] : nullptr;
  if (!known)
  {
    ++launch.unknown_nodes;
    return;
  }
  launch.latest->runs   = true;
  launch.latest->kernel = kernel;
  if (node.nodeType == CU_GRAPH_NODE_TYPE_MEMSET)
  {
    const Sanitizer_MemsetData& memset = node.memsetData;
    const locked_session locked;
    launch.latest->memset.emplace().add_graph_memset({memset.address, memset.pitch},
                                                     {memset.width * memset.elementSize, memset.height});
  }
}

void graph_node_uses(CUevent event)
{
  if (current_graph != nullptr && current_graph->latest != nullptr)
  {
    current_graph->latest->event = event;
  }
}

void watch_graphs()
{
  RACES_ON(cuGraphInstantiate, instantiate);
  RACES_ON(cuGraphInstantiate_v2, instantiate);
  RACES_ON(cuGraphInstantiateWithFlags, instantiate);
  RACES_ON_BOTH(cuGraphInstantiateWithParams, ptsz, instantiate);
  RACES_ON_BOTH(cuGraphLaunch, ptsz, launch_graph);
  RACES_ON(cuGraphDestroy, destroy_graph);
  RACES_ON(cuGraphExecDestroy, destroy_executable);
  RACES_ON(cuGraphExecUpdate, update_graph);
  RACES_ON(cuGraphExecUpdate_v2, update_graph);
  RACES_ON(cuGraphExecKernelNodeSetParams, set_parameters);
  RACES_ON(cuGraphExecKernelNodeSetParams_v2, set_parameters);
  RACES_ON(cuGraphExecBatchMemOpNodeSetParams, set_parameters);
  RACES_ON(cuGraphExecNodeSetParams, set_parameters);
  RACES_ON(cuGraphExecMemcpyNodeSetParams, set_copy);
  RACES_ON(cuGraphExecChildGraphNodeSetParams, set_child);
}

} // namespace races
