#include "graphs.h"

#include "kernels.h"
#include "transfers.h"

#include <algorithm>

namespace scripted
{
namespace
{

operation child_operation(const CUgraph_st& original)
{
  operation content{CU_GRAPH_NODE_TYPE_GRAPH};
  content.child = std::make_shared<CUgraph_st>();
  std::map<CUgraphNode, CUgraphNode> clones;
  for (const auto& node : original.nodes)
  {
    std::vector<CUgraphNode> after = node->after;
    std::transform(after.begin(), after.end(), after.begin(), [&](CUgraphNode each) { return clones.at(each); });
    clones[node.get()] =
      add_node(*content.child, node->content.child ? child_operation(*node->content.child) : node->content, after);
  }
  return content;
}

operation event_operation(CUgraphNodeType type, CUevent event)
{
  operation content{type};
  content.event = event;
  return content;
}

template <class Parameters>
void add_given_node(const Parameters& given, const operation& content)
{
  *given.phGraphNode =
    add_node(*given.hGraph, content, {given.dependencies, given.dependencies + given.numDependencies});
}

operation& content_of(CUgraphNode node, CUgraphNodeType type)
{
  require(node->content.type == type);
  return node->content;
}

} // namespace

CUgraphNode add_node(CUgraph_st& graph, const operation& content, const std::vector<CUgraphNode>& after)
{
  CUgraphNode_st& node = *graph.nodes.emplace_back(std::make_shared<CUgraphNode_st>(CUgraphNode_st{content, after}));
  for (std::vector<char>& bytes : node.content.arguments)
  {
    node.argument_pointers.push_back(bytes.data());
  }
  return &node;
}

SCRIPTED_FUNCTION(cuGraphCreate)
{
  *given.phGraph = new CUgraph_st;
}

SCRIPTED_FUNCTION(cuGraphDestroy)
{
  delete given.hGraph;
}

SCRIPTED_FUNCTION(cuGraphAddEmptyNode)
{
  add_given_node(given, {});
}

SCRIPTED_FUNCTION(cuGraphAddKernelNode)
{
  add_given_node(given, kernel_operation(*given.nodeParams));
}

SCRIPTED_FUNCTION(cuGraphAddMemcpyNode)
{
  add_given_node(given, copy_operation(*given.copyParams));
}

SCRIPTED_FUNCTION(cuGraphAddMemsetNode)
{
  add_given_node(given, memset_operation(*given.memsetParams));
}

SCRIPTED_FUNCTION(cuGraphAddChildGraphNode)
{
  add_given_node(given, child_operation(*given.childGraph));
}

SCRIPTED_FUNCTION(cuGraphAddEventRecordNode)
{
  add_given_node(given, event_operation(CU_GRAPH_NODE_TYPE_EVENT_RECORD, given.event));
}

SCRIPTED_FUNCTION(cuGraphAddEventWaitNode)
{
  add_given_node(given, event_operation(CU_GRAPH_NODE_TYPE_WAIT_EVENT, given.event));
}

SCRIPTED_FUNCTION(cuGraphGetNodes)
{
  const auto& nodes = given.hGraph->nodes;
  *given.numNodes   = given.nodes != nullptr ? std::min(*given.numNodes, nodes.size()) : nodes.size();
  for (std::size_t index = 0; given.nodes != nullptr && index < *given.numNodes; ++index)
  {
    given.nodes[index] = nodes[index].get();
  }
}

SCRIPTED_FUNCTION(cuGraphGetEdges)
{
  std::size_t count = 0;
  for (const auto& node : given.hGraph->nodes)
  {
    for (CUgraphNode earlier : node->after)
    {
      if (given.from != nullptr)
      {
        require(count < *given.numEdges);
        given.from[count] = earlier;
        given.to[count]   = node.get();
      }
      if (given.edgeData != nullptr)
      {
        const unsigned char is_programmatic = node->content.is_dependent ? 1 : 0;
        given.edgeData[count]               = {is_programmatic, 0, is_programmatic, {}};
      }
      ++count;
    }
  }

  *given.numEdges = count;
}

SCRIPTED_FUNCTION(cuGraphNodeGetType)
{
  *given.type = given.hNode->content.type;
}

SCRIPTED_FUNCTION(cuGraphKernelNodeGetParams)
{
  *given.nodeParams              = content_of(given.hNode, CU_GRAPH_NODE_TYPE_KERNEL).kernel;
  given.nodeParams->kernelParams = given.hNode->argument_pointers.data();
}

SCRIPTED_FUNCTION(cuGraphMemcpyNodeGetParams)
{
  *given.nodeParams = content_of(given.hNode, CU_GRAPH_NODE_TYPE_MEMCPY).copy;
}

SCRIPTED_FUNCTION(cuGraphHostNodeGetParams)
{
  *given.nodeParams = content_of(given.hNode, CU_GRAPH_NODE_TYPE_HOST).host;
}

SCRIPTED_FUNCTION(cuGraphMemsetNodeGetParams)
{
  *given.nodeParams = content_of(given.hNode, CU_GRAPH_NODE_TYPE_MEMSET).memset;
}

SCRIPTED_FUNCTION(cuGraphBatchMemOpNodeGetParams)
{
  *given.nodeParams_out = {current_context(), 1, &content_of(given.hNode, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP).value, 0};
}

SCRIPTED_FUNCTION(cuGraphChildGraphNodeGetGraph)
{
  *given.phGraph = content_of(given.hNode, CU_GRAPH_NODE_TYPE_GRAPH).child.get();
}

SCRIPTED_FUNCTION(cuGraphEventRecordNodeGetEvent)
{
  *given.event_out = content_of(given.hNode, CU_GRAPH_NODE_TYPE_EVENT_RECORD).event;
}

SCRIPTED_FUNCTION(cuGraphEventWaitNodeGetEvent)
{
  *given.event_out = content_of(given.hNode, CU_GRAPH_NODE_TYPE_WAIT_EVENT).event;
}

} // namespace scripted
