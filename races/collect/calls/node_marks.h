// Chooses the marked kernels of a graph's launch. An executable graph's node is switched between its kernel and that
// kernel's copy, which affects only later launches.

#pragma once

#include "kernel_work.h"

namespace races
{

// After the instantiation.
void find_fixed_nodes(collector& tool, CUgraphExec graph, graph_plan& plan);

// Before a launch. There is one for each node, which is empty unless that is an unmarked kernel.
std::vector<std::optional<unmarked_kernel>>
choose_marks(collector& tool, const stream_info& stream, CUgraphExec graph, graph_plan& plan, id launch_site);

// Before the node is destroyed. Executable graphs know their nodes by those of their source.
void fix_graphs_with(collector& tool, CUgraphNode node);

} // namespace races
