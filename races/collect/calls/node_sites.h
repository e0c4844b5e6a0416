// Where each graph node was captured or added. That line, and not the graph's launch, is the one to mend.

#pragma once

#include "../footprints/arguments.h"
#include "../frameworks/allocator_blocks.h"
#include "call_table.h"

namespace races
{

// In the order of creation.
std::vector<CUgraphNode> nodes_of(const driver_api& driver, CUgraph graph);

// Null for another type of node.
CUgraph child_of(const driver_api& driver, CUgraphNode node);

// The memory that a captured node was given.
struct captured_memory
{
  std::vector<lifetime_ptr> lifetimes;
  std::vector<pointer_argument> pointers; // A kernel's.
};

class node_sites
{
public:
  node_sites(session& state, const driver_api& driver)
      : session_(state)
      , driver_(driver)
  {}

  // 0 if it is unknown.
  id site_of(CUgraphNode node);

  // For a new node.
  void set_site(CUgraphNode node, id site);

  // There is nothing for a node that was not captured, or that was changed since.
  std::optional<captured_memory> memory_of(CUgraphNode node);
  void set_memory(CUgraphNode node, std::optional<captured_memory> captured);

  void copy_sites(CUgraph clone, CUgraph original);
  void forget(CUgraph graph);

private:
  session& session_;
  const driver_api& driver_;
  std::unordered_map<CUgraphNode, id> sites_;
  std::unordered_map<CUgraphNode, captured_memory> captured_;
};

// For a call that may add a node to the stream's capture.
after_call locate_captured_node(collector& tool, CUstream stream, const api_call& call);

} // namespace races
