#include "node_sites.h"

#include "call_sites.h"

namespace races
{
namespace
{

// The sanitizer's headers lack this one.
struct cuGraphAddNode_v2_params
{
  CUgraphNode* phGraphNode;
  CUgraph hGraph;
  const CUgraphNode* dependencies;
  const CUgraphEdgeData* dependencyData;
  std::size_t numDependencies;
  CUgraphNodeParams* nodeParams;
};

struct known_nodes
{
  std::unordered_map<CUgraphNode, id> sites;
};

void set_site(CUgraphNode node, id site)
{
  const locked_session locked;
  if (site != 0)
  {
    immortal<known_nodes>().sites[node] = site;
  }
  else
  {
    immortal<known_nodes>().sites.erase(node);
  }
}

void copy_sites(CUgraph clone, CUgraph original)
{
  const std::vector<CUgraphNode> copies = nodes_of(clone);
  const std::vector<CUgraphNode> nodes  = nodes_of(original);
  for (std::size_t index = 0; index < std::min(copies.size(), nodes.size()); ++index)
  {
    set_site(copies[index], site_of(nodes[index]));
    copy_sites(child_of(copies[index]), child_of(nodes[index]));
  }
}

template <class Parameters>
after_call add_node(const Parameters& given, const api_call&)
{
  return on_success([&given] { set_site(*given.phGraphNode, current_site()); });
}

template <class Parameters>
after_call add_any_node(const Parameters& given, const api_call&)
{
  return on_success([&given] {
    set_site(*given.phGraphNode, current_site());
    if (given.nodeParams->type == CU_GRAPH_NODE_TYPE_GRAPH)
    {
      copy_sites(child_of(*given.phGraphNode), given.nodeParams->graph.graph);
    }
  });
}

after_call add_child(const cuGraphAddChildGraphNode_params& given, const api_call&)
{
  return on_success([&given] { copy_sites(child_of(*given.phGraphNode), given.childGraph); });
}

after_call clone_graph(const cuGraphClone_params& given, const api_call&)
{
  return on_success([&given] { copy_sites(*given.phGraphClone, given.originalGraph); });
}

} // namespace

after_call note_captured_node(CUstream stream, const api_call& call)
{
  return on_success([handle = explicit_handle(stream, call)] {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode* latest    = nullptr;
    const CUgraphEdgeData* edges = nullptr;
    std::size_t count            = 0;
    driver.cuStreamGetCaptureInfo(handle, &status, nullptr, nullptr, &latest, &edges, &count);
    if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1)
    {
      set_site(*latest, current_site());
    }
  });
}

id site_of(CUgraphNode node)
{
  const locked_session locked;
  const auto& sites = immortal<known_nodes>().sites;
  const auto found  = sites.find(node);
  return found != sites.end() ? found->second : 0;
}

std::vector<CUgraphNode> nodes_of(CUgraph graph)
{
  std::size_t count = 0;
  if (graph == nullptr || driver.cuGraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0)
  {
    return {};
  }
  std::vector<CUgraphNode> nodes(count);
  must(driver.cuGraphGetNodes(graph, nodes.data(), &count), "list a graph's nodes");
  return nodes;
}

CUgraph child_of(CUgraphNode node)
{
  CUgraphNodeType type{};
  CUgraph child = nullptr;
  if (driver.cuGraphNodeGetType(node, &type) == CUDA_SUCCESS && type == CU_GRAPH_NODE_TYPE_GRAPH)
  {
    driver.cuGraphChildGraphNodeGetGraph(node, &child);
  }
  return child;
}

void forget_node_sites(CUgraph graph)
{
  for (CUgraphNode node : nodes_of(graph))
  {
    set_site(node, 0);
    forget_node_sites(child_of(node));
  }
}

void watch_node_sites()
{
  RACES_ON(cuGraphAddKernelNode, add_node);
  RACES_ON(cuGraphAddKernelNode_v2, add_node);
  RACES_ON(cuGraphAddMemcpyNode, add_node);
  RACES_ON(cuGraphAddMemsetNode, add_node);
  RACES_ON(cuGraphAddMemAllocNode, add_node);
  RACES_ON(cuGraphAddMemFreeNode, add_node);
  RACES_ON(cuGraphAddNode, add_any_node);
  RACES_ON(cuGraphAddNode_v2, add_any_node);
  RACES_ON(cuGraphAddChildGraphNode, add_child);
  RACES_ON(cuGraphClone, clone_graph);
}

} // namespace races
