// Where each graph node was captured or added. That line, and not the graph's launch, is the one to mend.

#pragma once

#include "stream_registry.h"

namespace races
{

// For a call that may add a node to the stream's capture.
after_call note_captured_node(CUstream stream, const api_call& call);

// 0 if it is unknown.
id site_of(CUgraphNode node);

// In the order of creation.
std::vector<CUgraphNode> nodes_of(CUgraph graph);

// Null for another type of node.
CUgraph child_of(CUgraphNode node);

void forget_node_sites(CUgraph graph);

} // namespace races
