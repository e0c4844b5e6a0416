// An instantiated graph as a flat list of nodes in topological order, with its child graphs expanded.

#pragma once

#include "../footprints/arguments.h"
#include "transfer.h"

namespace races
{

// What an update may change.
struct node_content
{
  id site = 0;
  kernel_arguments arguments;
  transfer copy;
  std::vector<CUstreamBatchMemOpParams> memory_operations;
  CUevent event = nullptr;
  byte_range memory;
  bool is_known          = true;
  bool runs_program_code = false; // A host node, unless it is NCCL's.
};

struct planned_node
{
  CUgraphNode handle; // Null for the empty node that ends a child graph.
  CUgraphNodeType type;
  std::vector<std::uint64_t> after;
  node_content content;
};

struct graph_plan
{
  std::vector<planned_node> nodes;
  std::unordered_map<CUgraphNode, std::size_t> index_of;
  std::uint64_t programmatic_edges = 0;
};

// The driver names a launch's nodes by their handles in the source graph only while that exists. So its destruction is
// put off until its executable graphs are gone.
struct graph_registry
{
  struct executable
  {
    CUgraph source;
    std::shared_ptr<graph_plan> plan;
  };

  std::unordered_map<CUgraphExec, executable> executables;
  std::multiset<CUgraph> sources;
  std::set<CUgraph> destroyed_sources;
};

graph_plan plan_graph(collector& tool, CUgraph graph);

// Takes the content of `newer` for the nodes from `first` on. If their shapes differ, that content becomes unknown.
void update_plan(graph_plan& plan, std::size_t first, const graph_plan& newer);

template <class Parameters>
kernel_arguments arguments_of(argument_reader& reader, const Parameters& kernel)
{
  return reader.inspect(kernel.func != nullptr ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern),
                        kernel.kernelParams,
                        kernel.extra);
}

} // namespace races
