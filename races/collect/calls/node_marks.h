// Chooses the marked kernels of a graph's launch. An executable graph's node is switched between its kernel and that
// kernel's copy, which affects only later launches.

#pragma once

#include "kernel_work.h"

namespace races
{

// After the instantiation.
void find_fixed_nodes(collector& tool, CUgraphExec graph, graph_plan& plan);

// Before a launch. Nothing if the node is to be marked.
std::optional<unmarked_kernel> leave_unmarked(collector& tool, const stream_info& stream, CUgraphExec graph, planned_node& node, id launch_site, bool may_be_unmarked);

// Before the node is destroyed. Executable graphs know their nodes by those of their source.
void fix_graphs_with(collector& tool, CUgraphNode node);

} // namespace races
