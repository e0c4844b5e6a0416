#include "node_marks.h"

#include <utility>

namespace races
{
namespace
{

// `copy` is null for the program's own kernel.
void switch_kernel(collector& tool, CUgraphExec graph, planned_node& node, CUfunction copy)
{
  node_content& content = node.content;
  if (content.runs_copy == (copy != nullptr))
  {
    return;
  }
  CUDA_KERNEL_NODE_PARAMS kernel = content.kernel;
  std::vector<void*> arguments   = tool.arguments.pointers_into(content.arguments.bytes, kernel.func);
  kernel.kernelParams            = arguments.data();
  if (copy != nullptr || kernel.func == reinterpret_cast<CUfunction>(kernel.kern))
  {
    kernel.func = copy;
    kernel.kern = copy != nullptr ? nullptr : kernel.kern;
  }
  bool is_set    = false;
  const auto set = [&] {
    is_set = tool.driver.cuGraphExecKernelNodeSetParams(graph, node.handle, &kernel) == CUDA_SUCCESS;
  };
  set();
  if (!is_set && kernel.func != nullptr)
  {
    tool.copies.with_shared_memory(kernel.func, static_cast<int>(kernel.sharedMemBytes), std::cref(set));
  }
  node.is_fixed     = !is_set && copy != nullptr;
  content.runs_copy = is_set ? copy != nullptr : content.runs_copy;
}

} // namespace

// We would undo what the device has changed, and would not see what it launches.
void find_fixed_nodes(collector& tool, CUgraphExec graph, graph_plan& plan)
{
  cuuint64_t flags         = 0;
  const bool is_for_device = tool.driver.cuGraphExecGetFlags(graph, &flags) != CUDA_SUCCESS
                          || (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0;
  for (planned_node& node : plan.nodes)
  {
    CUkernelNodeAttrValue value{};
    node.is_fixed = is_for_device || node.type != CU_GRAPH_NODE_TYPE_KERNEL
                 || (tool.driver.cuGraphKernelNodeGetAttribute(
                       node.handle, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value)
                       == CUDA_SUCCESS
                     && value.deviceUpdatableKernelNode.deviceUpdatable != 0);
  }
}

// A new graph is marked whole, which shows what its branches share. Switching any node costs the launch about as much
// as switching many, so the spot checks come together.
std::vector<std::optional<unmarked_kernel>>
choose_marks(collector& tool, const stream_info& stream, CUgraphExec graph, graph_plan& plan, id launch_site)
{
  constexpr std::uint64_t launches_between_spot_checks = 61;
  const bool takes_spot_checks                         = ++plan.launches % launches_between_spot_checks == 0;
  const bool is_new                                    = std::exchange(plan.is_new, false);
  std::vector<std::optional<unmarked_kernel>> chosen(plan.nodes.size());
  for (std::size_t index = 0; index < plan.nodes.size(); ++index)
  {
    planned_node& node = plan.nodes[index];
    if (node.is_fixed)
    {
      continue;
    }
    const node_content& content = node.content;
    const kernel_ptr kernel     = is_new ? nullptr : candidate_for(tool, content.kernel.func, stream);
    std::optional<unmarked_kernel> unmarked;
    if (kernel && !kernel->is_collective && !tool.blocks.has_stale(content.captured, launch_site))
    {
      const launch_details launch{content.site != 0 ? content.site : launch_site, content.arguments};
      unmarked = leave_unmarked(tool, stream, kernel, launch, !node.overlaps.empty(), takes_spot_checks);
    }
    switch_kernel(tool, graph, node, unmarked ? unmarked->copy : nullptr);
    chosen[index] = content.runs_copy ? std::move(unmarked) : std::nullopt;
  }
  return chosen;
}

void fix_graphs_with(collector& tool, CUgraphNode node)
{
  std::vector<std::pair<CUgraphExec, std::shared_ptr<graph_plan>>> users;
  auto lock = tool.session.lock();
  for (const auto& [graph, executable] : tool.graphs.executables)
  {
    if (executable.plan->index_of.count(node) != 0)
    {
      users.emplace_back(graph, executable.plan);
    }
  }
  lock.unlock();
  for (const auto& [graph, plan] : users)
  {
    for (planned_node& each : plan->nodes)
    {
      switch_kernel(tool, graph, each, nullptr);
      each.is_fixed = true;
    }
  }
}

} // namespace races
