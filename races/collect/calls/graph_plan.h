// An instantiated graph as a flat list of nodes in topological order, with its child graphs expanded.

#pragma once

#include "../code/loaded_code.h"
#include "node_sites.h"
#include "transfer.h"

#include <cstring>

namespace races
{

// What an update may change.
struct node_content
{
  id site = 0;
  kernel_arguments arguments;
  CUDA_KERNEL_NODE_PARAMS kernel{}; // Its function may be a CUkernel, and it has no arguments.
  bool runs_copy = false; // We have given the executable graph the kernel's copy instead.
  std::vector<lifetime_ptr> captured; // The memory that it was given.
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
  std::vector<std::uint64_t> overlaps{}; // The nodes that it follows only from its grid wait on.
  bool is_fixed = false; // We cannot change its kernel.
};

struct graph_plan
{
  std::vector<planned_node> nodes;
  std::unordered_map<CUgraphNode, std::size_t> index_of;
  std::uint64_t unchecked_edges = 0; // Those that are neither ordinary nor for a grid wait. They count as ordinary.
  bool has_branches             = false;
  bool is_new                   = true; // It has not been launched, or has branches that have not run since an update.
  std::uint64_t launches        = 0;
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

// The memory that the node is given, as it is now.
captured_memory memory_of(collector& tool, CUgraphNode node);

// For an update of an executable graph's node.

void set_copy(collector& tool, node_content& content, const CUDA_MEMCPY3D& copy);
void set_memory(collector& tool, node_content& content, const std::vector<std::uint64_t>& pointers);

void set_kernel(collector& tool, node_content& content, const CUDA_KERNEL_NODE_PARAMS& kernel);

// The later versions begin like the first.
template <class Parameters>
CUDA_KERNEL_NODE_PARAMS kernel_of(const Parameters& given)
{
  CUDA_KERNEL_NODE_PARAMS kernel{};
  std::memcpy(&kernel, &given, std::min(sizeof kernel, sizeof given));
  return kernel;
}

} // namespace races
