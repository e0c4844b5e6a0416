#include "graph_plan.h"

#include "collector.h"

#include <queue>

namespace races
{
namespace
{

node_content content_of(collector& tool, CUgraphNode node, CUgraphNodeType type)
{
  node_content content;
  content.site    = tool.nodes.site_of(node);
  const auto read = [&](auto get, auto parameters, auto use) {
    content.is_known = get(node, &parameters) == CUDA_SUCCESS;
    if (content.is_known)
    {
      use(parameters);
    }
  };
  const auto take_event = [&](CUevent event) { content.event = event; };
  switch (type)
  {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      read(tool.driver.cuGraphKernelNodeGetParams, CUDA_KERNEL_NODE_PARAMS{}, [&](const auto& kernel) {
        set_kernel(tool, content, kernel);
      });
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): The driver fills it.
      read(tool.driver.cuGraphMemcpyNodeGetParams, CUDA_MEMCPY3D{}, [&](const auto& copy) {
        set_copy(tool, content, copy);
      });
      break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
      read(tool.driver.cuGraphMemsetNodeGetParams, CUDA_MEMSET_NODE_PARAMS{}, [&](const auto& memset) {
        set_memory(tool, content, {memset.dst});
      });
      break;
    case CU_GRAPH_NODE_TYPE_HOST:
      read(tool.driver.cuGraphHostNodeGetParams, CUDA_HOST_NODE_PARAMS{}, [&](const auto& host) {
        content.runs_program_code = !is_nccl(tool.stacks.at(reinterpret_cast<const void*>(host.fn)));
      });
      break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      read(tool.driver.cuGraphEventRecordNodeGetEvent, CUevent{}, take_event);
      break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      read(tool.driver.cuGraphEventWaitNodeGetEvent, CUevent{}, take_event);
      break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      read(tool.driver.cuGraphMemAllocNodeGetParams, CUDA_MEM_ALLOC_NODE_PARAMS{}, [&](const auto& memory) {
        content.memory = {memory.dptr, memory.dptr + memory.bytesize};
      });
      break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      read(tool.driver.cuGraphMemFreeNodeGetParams, CUdeviceptr{}, [&](CUdeviceptr address) {
        content.memory.begin = address;
      });
      break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      read(tool.driver.cuGraphBatchMemOpNodeGetParams, CUDA_BATCH_MEM_OP_NODE_PARAMS{}, [&](const auto& batch) {
        content.memory_operations.assign(batch.paramArray, batch.paramArray + batch.count);
      });
      break;
    default:
      break;
  }
  // What a capture was given may be gone by now.
  if (std::optional<captured_memory> captured = tool.nodes.memory_of(node))
  {
    content.captured           = std::move(captured->lifetimes);
    content.arguments.pointers = std::move(captured->pointers);
  }
  return content;
}

struct vertex
{
  std::vector<std::pair<std::size_t, bool>> successors; // With whether the edge is programmatic.
  std::size_t missing = 0;
  std::vector<std::uint64_t> after;
  std::vector<std::uint64_t> overlaps;
};

std::vector<vertex>
link_nodes(collector& tool, graph_plan& plan, CUgraph graph, const std::vector<CUgraphNode>& handles)
{
  std::size_t count = 0;
  tool.driver.must(tool.driver.cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), "list a graph's edges");
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> data(count);
  if (count != 0)
  {
    tool.driver.must(tool.driver.cuGraphGetEdges(graph, from.data(), to.data(), data.data(), &count),
                     "list a graph's edges");
  }
  std::unordered_map<CUgraphNode, std::size_t> number;
  for (CUgraphNode handle : handles)
  {
    number.emplace(handle, number.size());
  }
  std::vector<vertex> vertices(handles.size());
  for (std::size_t edge = 0; edge < count; ++edge)
  {
    const bool is_programmatic = data[edge].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    vertices[number.at(from[edge])].successors.emplace_back(number.at(to[edge]), is_programmatic);
    ++vertices[number.at(to[edge])].missing;
    plan.unchecked_edges += !is_programmatic && data[edge].from_port != 0 ? 1 : 0;
  }
  return vertices;
}

// Its roots follow `start`. Returns its leaves, or `start` if it is empty.
std::vector<std::uint64_t>
append_graph(collector& tool, graph_plan& plan, CUgraph graph, const std::vector<std::uint64_t>& start)
{
  const std::vector<CUgraphNode> handles = nodes_of(tool.driver, graph);
  if (handles.empty())
  {
    return start;
  }
  std::vector<vertex> vertices = link_nodes(tool, plan, graph, handles);
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready; // The earliest created first.
  for (std::size_t index = 0; index < vertices.size(); ++index)
  {
    if (vertices[index].missing == 0)
    {
      vertices[index].after = start;
      ready.push(index);
    }
  }
  std::vector<std::uint64_t> leaves;
  while (!ready.empty())
  {
    vertex& next       = vertices[ready.top()];
    CUgraphNode handle = handles[ready.top()];
    ready.pop();
    CUgraphNodeType type{};
    tool.driver.must(tool.driver.cuGraphNodeGetType(handle, &type), "read a graph node's type");
    plan.index_of[handle] = plan.nodes.size();
    plan.nodes.push_back(
      {handle, type, std::move(next.after), content_of(tool, handle, type), std::move(next.overlaps)});
    if (type == CU_GRAPH_NODE_TYPE_GRAPH)
    {
      std::vector<std::uint64_t> ends =
        append_graph(tool, plan, child_of(tool.driver, handle), {plan.nodes.size() - 1});
      plan.nodes.push_back({nullptr, CU_GRAPH_NODE_TYPE_EMPTY, std::move(ends), {}});
    }
    for (const auto& [successor, is_programmatic] : next.successors)
    {
      (is_programmatic ? vertices[successor].overlaps : vertices[successor].after).push_back(plan.nodes.size() - 1);
      if (--vertices[successor].missing == 0)
      {
        ready.push(successor);
      }
    }
    if (next.successors.empty())
    {
      leaves.push_back(plan.nodes.size() - 1);
    }
  }
  return leaves;
}

} // namespace

void set_memory(collector& tool, node_content& content, const std::vector<std::uint64_t>& pointers)
{
  std::set<lifetime_ptr> known{nullptr};
  content.captured.clear();
  for (const std::uint64_t pointer : pointers)
  {
    if (lifetime_ptr memory = tool.blocks.lifetime_at(pointer); known.insert(memory).second)
    {
      content.captured.push_back(std::move(memory));
    }
  }
}

void set_kernel(collector& tool, node_content& content, const CUDA_KERNEL_NODE_PARAMS& kernel)
{
  content.kernel              = kernel;
  content.kernel.func         = kernel.func != nullptr ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern);
  content.kernel.kernelParams = content.kernel.extra = nullptr;
  content.runs_copy                                  = false;
  content.arguments          = tool.arguments.inspect(content.kernel.func, kernel.kernelParams, kernel.extra);
  content.arguments.geometry = geometry_of(kernel);
  std::vector<std::uint64_t> addresses;
  addresses.reserve(content.arguments.pointers.size());
  for (const pointer_argument& each : content.arguments.pointers)
  {
    addresses.push_back(each.address);
  }
  set_memory(tool, content, addresses);
}

void set_copy(collector& tool, node_content& content, const CUDA_MEMCPY3D& copy)
{
  content.copy = copy_3d(tool, copy);
  content.copy.defer_pageable();
  set_memory(tool,
             content,
             {address_in(copy.dstMemoryType, copy.dstHost, copy.dstDevice, 0),
              address_in(copy.srcMemoryType, copy.srcHost, copy.srcDevice, 0)});
}

captured_memory memory_of(collector& tool, CUgraphNode node)
{
  CUgraphNodeType type{};
  node_content content =
    tool.driver.cuGraphNodeGetType(node, &type) == CUDA_SUCCESS ? content_of(tool, node, type) : node_content{};
  return {std::move(content.captured), std::move(content.arguments.pointers)};
}

graph_plan plan_graph(collector& tool, CUgraph graph)
{
  graph_plan plan;
  append_graph(tool, plan, graph, {});
  for (std::size_t index = 1; index < plan.nodes.size(); ++index)
  {
    const planned_node& node = plan.nodes[index];
    plan.has_branches        = plan.has_branches
                            || std::count(node.after.begin(), node.after.end(), index - 1)
                                   + std::count(node.overlaps.begin(), node.overlaps.end(), index - 1)
                                 == 0;
  }
  return plan;
}

void update_plan(graph_plan& plan, std::size_t first, const graph_plan& newer)
{
  plan.is_new             = plan.is_new || plan.has_branches;
  const std::size_t count = std::min(newer.nodes.size(), plan.nodes.size() - first);
  const auto same_place   = [&](const planned_node& fresh, const planned_node& old) {
    const auto same_node = [&](std::uint64_t in_newer, std::uint64_t in_plan) { return in_newer + first == in_plan; };
    return fresh.type == old.type
        && (fresh.after.empty()
            || std::equal(fresh.after.begin(), fresh.after.end(), old.after.begin(), old.after.end(), same_node));
  };
  const bool same_shape =
    std::equal(newer.nodes.data(), newer.nodes.data() + count, plan.nodes.data() + first, same_place);
  for (std::size_t index = 0; index < count; ++index)
  {
    node_content& content = plan.nodes[first + index].content;
    content               = same_shape ? newer.nodes[index].content : node_content{};
    content.is_known      = content.is_known && same_shape;
  }
}

} // namespace races
