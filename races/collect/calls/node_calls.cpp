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

// The first parameter is the node.
after_call change_node(collector& tool, void* parameters, const api_call&)
{
  return on_success(
    [&tool, node = *static_cast<CUgraphNode*>(parameters)] { tool.nodes.set_memory(node, std::nullopt); });
}

after_call begin_capture(collector& tool, void*, const api_call&)
{
  return on_success([&] { ++tool.blocks.open_captures; });
}

// A capture that was invalidated ends with an error.
template <class Parameters>
after_call end_capture(collector& tool, const Parameters& given, const api_call& call)
{
  const bool was_capturing = !tool.streams.running(given.hStream, call);
  return [&tool, was_capturing, stream = given.hStream, call](bool) {
    tool.blocks.open_captures -= was_capturing && tool.streams.running(stream, call) ? 1 : 0;
  };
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
      tool.nodes.set_memory(*latest, memory_of(tool, *latest));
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
  for (const auto call : {SANITIZER_CBID_DRIVER_API_cuGraphKernelNodeSetParams,
                          SANITIZER_CBID_DRIVER_API_cuGraphKernelNodeSetParams_v2,
                          SANITIZER_CBID_DRIVER_API_cuGraphMemcpyNodeSetParams,
                          SANITIZER_CBID_DRIVER_API_cuGraphMemsetNodeSetParams,
                          SANITIZER_CBID_DRIVER_API_cuGraphNodeSetParams})
  {
    table.add(call, false, change_node);
  }
  for (const auto call : {SANITIZER_CBID_DRIVER_API_cuStreamBeginCapture,
                          SANITIZER_CBID_DRIVER_API_cuStreamBeginCapture_ptsz,
                          SANITIZER_CBID_DRIVER_API_cuStreamBeginCapture_v2,
                          SANITIZER_CBID_DRIVER_API_cuStreamBeginCapture_v2_ptsz,
                          SANITIZER_CBID_DRIVER_API_cuStreamBeginCaptureToGraph,
                          SANITIZER_CBID_DRIVER_API_cuStreamBeginCaptureToGraph_ptsz})
  {
    table.add(call, false, begin_capture);
  }
  RACES_ON_BOTH(cuStreamEndCapture, ptsz, end_capture);
}

} // namespace races
