// Instantiating, updating and launching graphs.

#include "kernels.h"
#include "streams.h"
#include "transfers.h"

#include <algorithm>

namespace scripted
{
namespace
{

// A node of a graph whose children are expanded.
struct step
{
  std::weak_ptr<CUgraphNode_st> source; // As on a GPU, callbacks name a node only while its graph exists.
  operation content;
  std::vector<std::size_t> after;
};

struct executable
{
  std::vector<step> steps{{}}; // The first is the start of a launch, and the last is its end.
  work_ptr last_launch;
  std::uint32_t launches = 0;
};

executable& executable_of(CUgraphExec handle)
{
  return *reinterpret_cast<executable*>(handle);
}

// Appends the graph after the last step, and then a step that follows all of it.
void append_steps(std::vector<step>& steps, const CUgraph_st& graph)
{
  std::vector<std::size_t> all{steps.size() - 1};
  std::map<CUgraphNode, std::size_t> ends;
  for (const auto& node : graph.nodes)
  {
    step& next = steps.emplace_back(step{node, node->content.child ? operation{} : node->content, {all.front()}});
    for (CUgraphNode earlier : node->after)
    {
      next.after.push_back(ends.at(earlier));
    }
    if (node->content.child)
    {
      append_steps(steps, *node->content.child);
    }
    all.push_back(ends[node.get()] = steps.size() - 1);
  }
  steps.push_back({{}, {}, all});
}

template <class Parameters>
void set_node(const Parameters& given, const operation& content)
{
  std::vector<step>& steps = executable_of(given.hGraphExec).steps;
  const auto found =
    std::find_if(steps.begin(), steps.end(), [&](const step& each) { return each.source.lock().get() == given.hNode; });
  require(found != steps.end() && found->content.type == content.type);
  found->content = content;
}

// Delivers the node's callbacks and queues it. As on a GPU, a copy or a memset uses up a grid id too.
work_ptr launch_node(const operation& content,
                     Sanitizer_GraphNodeLaunchData data,
                     CUstream_st& stream,
                     Sanitizer_Launch_st& launch,
                     std::vector<work_ptr> after)
{
  action task;
  const auto begin = [&] { deliver(SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN, &data); };
  switch (content.type)
  {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      data.launchData = describe(content.kernel, stream, launch);
      begin();
      task = kernel_action(content, data.launchData);
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      ++launch.next_grid_id;
      data.memcpyData = describe(content.copy, stream);
      begin();
      task = copy_action(content.copy);
      break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
      ++launch.next_grid_id;
      data.memsetData = describe(content.memset, stream);
      begin();
      task = memset_action(content.memset);
      break;
    case CU_GRAPH_NODE_TYPE_HOST:
      begin();
      task = call_on_host(content.host.fn, content.host.userData);
      break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      begin();
      task = value_action(content.value);
      break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      begin();
      announce_event(SANITIZER_CBID_EVENTS_STREAM_WAIT, content.event, stream);
      after.push_back(content.event->recorded);
      break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      begin();
      announce_event(SANITIZER_CBID_EVENTS_RECORD, content.event, stream);
      *content.event = {enqueue(stream.context, after), {}};
      break;
    default:
      break;
  }
  return enqueue(stream.context, std::move(after), std::move(task));
}

} // namespace

SCRIPTED_FUNCTION(cuGraphInstantiateWithFlags)
{
  *given.phGraphExec = reinterpret_cast<CUgraphExec>(new executable);
  append_steps(executable_of(*given.phGraphExec).steps, *given.hGraph);
  const Sanitizer_GraphExecData data{given.hGraph, *given.phGraphExec, 0, 0, nullptr};
  deliver(SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_GRAPHEXEC_CREATED, &data);
}

SCRIPTED_FUNCTION(cuGraphExecGetFlags)
{
  *given.flags = 0;
}

SCRIPTED_FUNCTION(cuGraphExecDestroy)
{
  delete &executable_of(given.hGraphExec);
}

SCRIPTED_FUNCTION(cuGraphExecUpdate)
{
  std::vector<step>& steps = executable_of(given.hGraphExec).steps;
  std::vector<step> newer{{}};
  append_steps(newer, *given.hGraph);
  const bool fits   = std::equal(steps.begin(), steps.end(), newer.begin(), newer.end(), [](auto& left, auto& right) {
    return left.content.type == right.content.type && left.after == right.after;
  });
  *given.resultInfo = {fits ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, {}, {}};
  require(fits, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  for (std::size_t index = 0; index < steps.size(); ++index)
  {
    steps[index].content = newer[index].content;
  }
}

SCRIPTED_FUNCTION(cuGraphExecKernelNodeSetParams)
{
  set_node(given, kernel_operation(*given.nodeParams));
}

SCRIPTED_FUNCTION(cuGraphExecMemcpyNodeSetParams)
{
  set_node(given, copy_operation(*given.copyParams));
}

SCRIPTED_FUNCTION(cuGraphExecMemsetNodeSetParams)
{
  set_node(given, memset_operation(*given.memsetParams));
}

SCRIPTED_FUNCTION(cuGraphLaunch)
{
  executable& graph   = executable_of(given.hGraph);
  CUstream_st& stream = running(given.hStream);
  Sanitizer_Launch_st launch{stream.context->next_grid_id};
  stream.context->next_grid_id += 2 * graph.steps.size();
  Sanitizer_GraphNodeLaunchData data{};
  data.graphExec = given.hGraph;
  data.launchId  = ++graph.launches;
  std::vector<work_ptr> queued{append(stream, {}, {graph.last_launch})};
  for (auto next = graph.steps.begin() + 1; next != graph.steps.end(); ++next)
  {
    std::vector<work_ptr> after(next->after.size());
    std::transform(next->after.begin(), next->after.end(), after.begin(), [&](auto index) { return queued[index]; });
    launch.next_grid_id += after.size() > 1 ? 1 : 0; // A GPU skips some ids in a graph with branches.
    data.node     = next->source.lock().get();
    data.nodeType = next->content.type;
    queued.push_back(launch_node(next->content, data, stream, launch, std::move(after)));
  }
  graph.last_launch = append(stream, {}, {queued.back()});
}

} // namespace scripted
