// Graphs, before they are instantiated.

#pragma once

#include "objects.h"

namespace scripted
{

CUgraphNode add_node(CUgraph_st& graph, const operation& content, const std::vector<CUgraphNode>& after);

} // namespace scripted
