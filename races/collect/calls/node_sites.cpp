#include "node_sites.h"

namespace races
{

std::vector<CUgraphNode> nodes_of(const driver_api& driver, CUgraph graph)
{
  std::size_t count = 0;
  if (graph == nullptr || driver.cuGraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0)
  {
    return {};
  }
  std::vector<CUgraphNode> nodes(count);
  driver.must(driver.cuGraphGetNodes(graph, nodes.data(), &count), "list a graph's nodes");
  return nodes;
}

CUgraph child_of(const driver_api& driver, CUgraphNode node)
{
  CUgraphNodeType type{};
  CUgraph child = nullptr;
  if (driver.cuGraphNodeGetType(node, &type) == CUDA_SUCCESS && type == CU_GRAPH_NODE_TYPE_GRAPH)
  {
    driver.cuGraphChildGraphNodeGetGraph(node, &child);
  }
  return child;
}

id node_sites::site_of(CUgraphNode node)
{
  const auto lock  = session_.lock();
  const auto found = sites_.find(node);
  return found != sites_.end() ? found->second : 0;
}

void node_sites::set_site(CUgraphNode node, id site)
{
  const auto lock = session_.lock();
  captured_.erase(node);
  if (site != 0)
  {
    sites_[node] = site;
  }
  else
  {
    sites_.erase(node);
  }
}

std::optional<captured_memory> node_sites::memory_of(CUgraphNode node)
{
  const auto lock  = session_.lock();
  const auto found = captured_.find(node);
  return found != captured_.end() ? std::optional{found->second} : std::nullopt;
}

void node_sites::set_memory(CUgraphNode node, std::optional<captured_memory> captured)
{
  const auto lock = session_.lock();
  captured_.erase(node);
  if (captured)
  {
    captured_.emplace(node, std::move(*captured));
  }
}

void node_sites::copy_sites(CUgraph clone, CUgraph original)
{
  const std::vector<CUgraphNode> copies = nodes_of(driver_, clone);
  const std::vector<CUgraphNode> nodes  = nodes_of(driver_, original);
  for (std::size_t index = 0; index < std::min(copies.size(), nodes.size()); ++index)
  {
    set_site(copies[index], site_of(nodes[index]));
    set_memory(copies[index], memory_of(nodes[index]));
    copy_sites(child_of(driver_, copies[index]), child_of(driver_, nodes[index]));
  }
}

void node_sites::forget(CUgraph graph)
{
  for (CUgraphNode node : nodes_of(driver_, graph))
  {
    set_site(node, 0);
    forget(child_of(driver_, node));
  }
}

} // namespace races
