// Captured and explicit graphs, and their updates.

#include "support.h"

#include <thread>

namespace cases
{

extern "C" void captured_branches(const setup& gpu)
{
  begin_capture(gpu.first);
  order(gpu.first, gpu.second);
  gpu.launch(gpu.first, writes(gpu.data)); // race: captured_branches
  gpu.order_if_mended();
  check(cuMemcpyDtoDAsync(gpu.other, gpu.data, 256, gpu.second)); // race: captured_branches
  order(gpu.second, gpu.first);
  check(cuGraphLaunch(instantiate(end_capture(gpu.first)), gpu.first));
}

// Its kernels share their callback data, and its source is destroyed before the launch.
extern "C" void chain_of_kernels(const setup& gpu)
{
  begin_capture(gpu.first);
  for (CUdeviceptr offset = 0; offset < 40; offset += 4)
  {
    gpu.launch(gpu.first, writes(gpu.other + offset, 4));
    gpu.launch(gpu.first, writes(gpu.data + offset, 4)); // race: chain_of_kernels
  }
  CUgraph graph          = end_capture(gpu.first);
  CUgraphExec executable = instantiate(graph);
  check(cuGraphDestroy(graph));
  check(cuGraphLaunch(executable, gpu.first));
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data + 20, 4)); // race: chain_of_kernels
  check(cuGraphExecDestroy(executable));
}

extern "C" void graph_on_two_streams(const setup& gpu)
{
  begin_capture(gpu.first);
  gpu.launch(gpu.first, writes(gpu.data)); // race: graph_on_two_streams
  CUgraph graph          = end_capture(gpu.first);
  CUgraphExec executable = instantiate(graph);
  CUgraphExec another    = instantiate(graph);
  check(cuGraphLaunch(executable, gpu.first));
  check(cuGraphLaunch(gpu.mended ? executable : another, gpu.second));
}

extern "C" void missing_edge_to_child(const setup& gpu)
{
  CUgraph parent = new_graph();
  CUgraph child  = new_graph();
  const CUDA_MEMSET_NODE_PARAMS clear{gpu.data, 0, 0, 4, 64, 1};
  const kernel_node reader{gpu.touch, reads(gpu.data + 252, 4)};
  CUgraphNode cleared = nullptr;
  CUgraphNode node    = nullptr;
  check(cuGraphAddMemsetNode(&cleared, parent, nullptr, 0, &clear, gpu.context)); // race: missing_edge_to_child
  check(cuGraphAddKernelNode(&node, child, nullptr, 0, &reader)); // race: missing_edge_to_child
  check(cuGraphAddChildGraphNode(&node, parent, gpu.mended ? &cleared : nullptr, gpu.mended ? 1 : 0, child));
  check(cuGraphLaunch(instantiate(parent), gpu.first));
}

extern "C" void event_node(const setup& gpu)
{
  CUgraph graph = new_graph();
  CUevent event = new_event();
  const kernel_node writer{gpu.touch, writes(gpu.data)};
  CUgraphNode written = nullptr;
  CUgraphNode node    = nullptr;
  check(cuGraphAddKernelNode(&written, graph, nullptr, 0, &writer)); // race: event_node
  check(cuGraphAddEventRecordNode(&node, graph, gpu.mended ? &written : nullptr, gpu.mended ? 1 : 0, event));
  check(cuGraphLaunch(instantiate(graph), gpu.first));
  check(cuStreamWaitEvent(gpu.second, event, 0));
  gpu.launch(gpu.second, reads(gpu.data)); // race: event_node
}

extern "C" void updated_node(const setup& gpu)
{
  CUgraph graph = new_graph();
  const kernel_node before{gpu.touch, writes(gpu.mended ? gpu.data : gpu.other)};
  const kernel_node after{gpu.touch, writes(gpu.mended ? gpu.other : gpu.data)};
  CUgraphNode node = nullptr;
  check(cuGraphAddKernelNode(&node, graph, nullptr, 0, &before)); // race: updated_node
  CUgraphExec executable = instantiate(graph);
  check(cuGraphExecKernelNodeSetParams(executable, node, &after));
  check(cuGraphLaunch(executable, gpu.first));
  gpu.launch(gpu.second, reads(gpu.data)); // race: updated_node
}

extern "C" void updated_graph(const setup& gpu)
{
  const auto copy_to = [&](CUdeviceptr target) {
    begin_capture(gpu.first);
    check(cuMemcpyDtoDAsync(target, gpu.other + 256, 256, gpu.first)); // race: updated_graph
    return end_capture(gpu.first);
  };
  CUgraphExec executable = instantiate(copy_to(gpu.mended ? gpu.data : gpu.other));
  CUgraphExecUpdateResultInfo result{};
  check(cuGraphExecUpdate(executable, copy_to(gpu.mended ? gpu.other : gpu.data), &result));
  check(cuGraphLaunch(executable, gpu.first));
  gpu.launch(gpu.second, reads(gpu.data)); // race: updated_graph
}

// The collector's thread polls the gated kernel meanwhile, which a global capture forbids to an ordinary thread.
extern "C" void capture_beside_running_kernel(const setup& gpu)
{
  gpu.launch(gpu.second, writes(gpu.other).after_word_is_set(address_of(gpu.pinned)));
  begin_capture(gpu.first);
  gpu.launch(gpu.first, writes(gpu.data));
  std::this_thread::sleep_for(std::chrono::milliseconds{50});
  CUgraph graph                            = end_capture(gpu.first);
  *static_cast<volatile char*>(gpu.pinned) = 1;
  check(cuGraphLaunch(instantiate(graph), gpu.first));
  check(cuCtxSynchronize());
}

extern "C" void memsets_between_kernels(const setup& gpu)
{
  begin_capture(gpu.first);
  gpu.launch(gpu.first, writes(gpu.data)); // race: memsets_between_kernels
  for (int node = 0; node < 200; ++node)
  {
    check(cuMemsetD8Async(gpu.other, 1, 256, gpu.first));
    gpu.launch(gpu.first, reads(gpu.other));
  }
  check(cuGraphLaunch(instantiate(end_capture(gpu.first)), gpu.first));
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data)); // race: memsets_between_kernels
}

} // namespace cases
