// Reads the nodes and edges of a graph.

#pragma once

#include <cuda_events/detail/driver/fail.h>

#include <cstdint>
#include <unordered_map>
#include <vector>

CUDA_EVENTS_BEGIN_DETAIL

struct listed_node
{
  cudaGraphNode_t handle;
  int type;
  std::vector<cudaGraphNode_t> predecessors;
};

CUDA_EVENTS_BEGIN_FUNCTIONS

inline cudaGraph_t checked(cudaGraph_t graph, const char* operation)
{
  if (CUDA_EVENTS_UNLIKELY(graph == nullptr))
  {
    refuse(cudaErrorInvalidResourceHandle, operation, "the graph is empty: null, moved from or made with no_init");
  }
  return graph;
}

inline std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph, const char* operation)
{
  std::size_t count = 0;
  check_status(driver::graph_nodes(checked(graph, operation), nullptr, &count), operation);
  std::vector<cudaGraphNode_t> nodes(count);
  if (count != 0)
  {
    check_status(driver::graph_nodes(graph, nodes.data(), &count), operation);
  }
  return nodes;
}

inline int type_of(cudaGraphNode_t node, const char* operation)
{
  int type = 0;
  check_status(driver::graph_node_type(node, &type), operation);
  return type;
}

// Each edge as its start and its end.
inline std::vector<std::pair<cudaGraphNode_t, cudaGraphNode_t>> edges_of(cudaGraph_t graph, const char* operation)
{
  std::size_t count = 0;
  check_status(driver::graph_edges(checked(graph, operation), nullptr, nullptr, &count), operation);
  std::vector<cudaGraphNode_t> from(count);
  std::vector<cudaGraphNode_t> to(count);
  if (count != 0)
  {
    // From CUDA 12.3 an edge may carry eight bytes, as for a programmatic launch, which the older call will not drop.
    constexpr int lossy_query = 402;
    result outcome            = driver::graph_edges(graph, from.data(), to.data(), &count);
    if (static_cast<int>(outcome.status) == lossy_query)
    {
      std::vector<std::uint64_t> data(count = from.size());
      outcome = driver::graph_edges_with_data(graph, from.data(), to.data(), data.data(), &count);
    }
    check_status(outcome, operation);
  }
  std::vector<std::pair<cudaGraphNode_t, cudaGraphNode_t>> edges;
  edges.reserve(count);
  for (std::size_t index = 0; index < count; ++index)
  {
    edges.emplace_back(from[index], to[index]);
  }
  return edges;
}

// Each node comes after its predecessors, whatever order the driver lists them in.
inline std::vector<listed_node> sorted_nodes_of(cudaGraph_t graph, const char* operation)
{
  struct links
  {
    std::vector<cudaGraphNode_t> predecessors;
    std::vector<cudaGraphNode_t> successors;
    std::size_t listed_predecessors = 0;
  };
  std::unordered_map<cudaGraphNode_t, links> linked;
  for (const auto& [from, to] : edges_of(graph, operation))
  {
    linked[from].successors.push_back(to);
    linked[to].predecessors.push_back(from);
  }
  std::vector<listed_node> sorted;
  const auto list_if_ready = [&](cudaGraphNode_t node) {
    if (const links& each = linked[node]; each.listed_predecessors == each.predecessors.size())
    {
      sorted.push_back({node, type_of(node, operation), each.predecessors});
    }
  };
  const std::vector<cudaGraphNode_t> nodes = nodes_of(graph, operation);
  for (cudaGraphNode_t node : nodes)
  {
    list_if_ready(node);
  }
  for (std::size_t next = 0; next < sorted.size(); ++next) // NOLINT(modernize-loop-convert): it grows meanwhile.
  {
    for (cudaGraphNode_t successor : linked[sorted[next].handle].successors)
    {
      ++linked[successor].listed_predecessors;
      list_if_ready(successor);
    }
  }
  if (sorted.size() != nodes.size())
  {
    refuse(cudaErrorInvalidValue, operation, "the graph's edges form a cycle");
  }
  return sorted;
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
