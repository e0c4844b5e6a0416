// The driver's functions that add nodes to graphs.

#include "collector.h"

namespace races
{
namespace
{

// The sanitizer's headers lack this one. The third version has the same members.
struct cuGraphAddNode_v2_params
{
  CUgraphNode* phGraphNode;
  CUgraph hGraph;
  const CUgraphNode* dependencies;
  const CUgraphEdgeData* dependencyData;
  std::size_t numDependencies;
  CUgraphNodeParams* nodeParams;
};

template <class Parameters>
after_call add_node(collector& tool, const Parameters& given, const api_call&)
{
  return on_success([&] { tool.nodes.set_site(*given.phGraphNode, tool.sites.current()); });
}

template <class Parameters>
after_call add_any_node(collector& tool, const Parameters& given, const api_call&)
{
  return on_success([&] {
    tool.nodes.set_site(*given.phGraphNode, tool.sites.current());
    if (given.nodeParams->type == CU_GRAPH_NODE_TYPE_GRAPH)
    {
      tool.nodes.copy_sites(child_of(tool.driver, *given.phGraphNode), given.nodeParams->graph.graph);
    }
  });
}

after_call add_child(collector& tool, const cuGraphAddChildGraphNode_params& given, const api_call&)
{
  return on_success([&] { tool.nodes.copy_sites(child_of(tool.driver, *given.phGraphNode), given.childGraph); });
}

after_call clone_graph(collector& tool, const cuGraphClone_params& given, const api_call&)
{
  return on_success([&] { tool.nodes.copy_sites(*given.phGraphClone, given.originalGraph); });
}

} // namespace

after_call locate_captured_node(collector& tool, CUstream stream, const api_call& call)
{
  return on_success([&tool, handle = explicit_handle(stream, call)] {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode* latest    = nullptr;
    const CUgraphEdgeData* edges = nullptr;
    std::size_t count            = 0;
    tool.driver.cuStreamGetCaptureInfo(handle, &status, nullptr, nullptr, &latest, &edges, &count);
    if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1)
    {
      tool.nodes.set_site(*latest, tool.sites.current());
    }
  });
}

void add_node_handlers(call_table& table)
{
  RACES_ON(cuGraphAddKernelNode, add_node);
  RACES_ON(cuGraphAddKernelNode_v2, add_node);
  RACES_ON(cuGraphAddMemcpyNode, add_node);
  RACES_ON(cuGraphAddMemsetNode, add_node);
  RACES_ON(cuGraphAddMemAllocNode, add_node);
  RACES_ON(cuGraphAddMemFreeNode, add_node);
  RACES_ON(cuGraphAddNode, add_any_node);
  RACES_ON(cuGraphAddNode_v2, add_any_node);
  RACES_ON_CALL(SANITIZER_CBID_DRIVER_API_cuGraphAddNode_v3, cuGraphAddNode_v2_params, false, add_any_node);
  RACES_ON(cuGraphAddChildGraphNode, add_child);
  RACES_ON(cuGraphClone, clone_graph);
}

} // namespace races
