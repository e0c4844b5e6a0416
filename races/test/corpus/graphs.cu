// Races inside a graph, and between a graph and other work. A node's line is that of the call that made it.

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
cudaGraphNode_t only_node(cudaGraph_t graph)
{
  cudaGraphNode_t node = nullptr;
  std::size_t size     = 1;
  check(cudaGraphGetNodes(graph, &node, &size));
  return node;
}

bool graph_branches(bool mended)
{
  const fixture f;
  begin_capture(f.first);
  wait_for(f.second, f.first);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: graph_branches
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: graph_branches
  wait_for(f.first, f.second);
  check(cudaGraphLaunch(instantiate(end_capture(f.first)), f.first));
  return device_holds(f.result, 1);
}

//! A memset node and a copy node, added by hand.
bool graph_edge(bool mended)
{
  const fixture f;
  cudaMemsetParams ones{};
  ones.dst         = f.data;
  ones.value       = 1;
  ones.elementSize = sizeof(int);
  ones.width       = count;
  ones.height      = 1;

  cudaGraph_t graph      = nullptr;
  cudaGraphNode_t writer = nullptr;
  cudaGraphNode_t reader = nullptr;
  constexpr auto kind    = cudaMemcpyDeviceToDevice;
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddMemsetNode(&writer, graph, nullptr, 0, &ones)); // race: graph_edge
  check(cudaGraphAddMemcpyNode1D(&reader, graph, nullptr, 0, f.result, f.data, bytes, kind)); // race: graph_edge
  if (mended)
  {
    check(cudaGraphAddDependencies(graph, &writer, &reader, nullptr, 1));
  }
  check(cudaGraphLaunch(instantiate(graph), f.first));
  return device_holds(f.result, 1);
}

bool child_graph(bool mended)
{
  const fixture f;
  begin_capture(f.first);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: child_graph
  const auto parent = end_capture(f.first);

  begin_capture(f.first);
  copy<<<blocks, threads, 0, f.first>>>(f.result, f.data); // race: child_graph
  const auto child = end_capture(f.first);

  const auto writer      = only_node(parent);
  cudaGraphNode_t reader = nullptr;
  check(cudaGraphAddChildGraphNode(&reader, parent, mended ? &writer : nullptr, mended ? 1 : 0, child));
  check(cudaGraphLaunch(instantiate(parent), f.first));
  return device_holds(f.result, 1);
}

//! One graph records an event for which another waits.
bool graph_event_nodes(bool mended)
{
  const fixture f;
  const auto filled = new_event();
  begin_capture(f.first);
  if (!mended)
  {
    check(cudaEventRecordWithFlags(filled, f.first, cudaEventRecordExternal));
  }
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: graph_event_nodes
  if (mended)
  {
    check(cudaEventRecordWithFlags(filled, f.first, cudaEventRecordExternal));
  }
  const auto producer = instantiate(end_capture(f.first));

  begin_capture(f.second);
  check(cudaStreamWaitEvent(f.second, filled, cudaEventWaitExternal));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: graph_event_nodes
  const auto consumer = instantiate(end_capture(f.second));

  check(cudaGraphLaunch(producer, f.first));
  check(cudaGraphLaunch(consumer, f.second));
  return device_holds(f.result, 1);
}

bool graph_then_stream(bool mended)
{
  const fixture f;
  begin_capture(f.first);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: graph_then_stream
  check(cudaGraphLaunch(instantiate(end_capture(f.first)), f.first));
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: graph_then_stream
  return device_holds(f.result, 1);
}

//! A graph is ordered by the stream that it is launched on, not by the one that it was captured on.
bool stream_then_graph(bool mended)
{
  const fixture f;
  begin_capture(f.first);
  copy<<<blocks, threads, 0, f.first>>>(f.result, f.data); // race: stream_then_graph
  const auto consumer = instantiate(end_capture(f.first));

  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: stream_then_graph
  check(cudaGraphLaunch(consumer, mended ? f.first : f.second));
  return device_holds(f.result, 1);
}

//! The reader waits for each launch, but the next launch does not wait for the reader.
bool graph_relaunch(bool mended)
{
  const fixture f;
  begin_capture(f.first);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: graph_relaunch
  const auto producer = instantiate(end_capture(f.first));

  for (int step = 0; step < 3; ++step)
  {
    check(cudaGraphLaunch(producer, f.first));
    wait_for(f.second, f.first);
    copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: graph_relaunch
    if (mended)
    {
      wait_for(f.first, f.second);
    }
  }
  return device_holds(f.result, 1);
}

//! The update points the graph at the buffer that a stream reads, or in the twin away from it.
bool graph_update(bool mended)
{
  const fixture f;
  int* const other   = device_ints(0);
  const auto filling = [&](int* target) {
    begin_capture(f.first);
    fill<<<blocks, threads, 0, f.first>>>(target, 1); // race: graph_update
    return end_capture(f.first);
  };
  const auto producer = instantiate(filling(mended ? f.data : other));
  check(cudaGraphLaunch(producer, f.first));
  check(cudaGraphLaunch(producer, f.first));
  check(cudaStreamSynchronize(f.first));

  cudaGraphExecUpdateResultInfo outcome{};
  check(cudaGraphExecUpdate(producer, filling(mended ? other : f.data), &outcome));
  check(cudaGraphLaunch(producer, f.first));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: graph_update
  return device_holds(f.result, 1) && device_holds(other, 1);
}

//! Kernels that follow each other directly in a graph get the same callback data, but have their own footprints.
bool graph_chains(bool mended)
{
  const fixture f;
  int* const scratch = device_ints(0);
  int* const other   = device_ints(0);
  begin_capture(f.first);
  increment<<<blocks, threads, 0, f.first>>>(scratch);
  increment<<<blocks, threads, 0, f.first>>>(other);
  wait_for(f.second, f.first);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: graph_chains
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  increment<<<blocks, threads, 0, f.first>>>(scratch);
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: graph_chains
  increment<<<blocks, threads, 0, f.second>>>(other);
  wait_for(f.first, f.second);
  const auto graph = instantiate(end_capture(f.first));
  for (int launch = 0; launch < 3; ++launch)
  {
    check(cudaGraphLaunch(graph, f.first));
  }
  return device_holds(f.result, 1) && device_holds(scratch, 6) && device_holds(other, 6);
}

//! Launches of one executable graph are ordered, but those of two are not.
bool graph_on_two_streams(bool mended)
{
  const fixture f;
  begin_capture(f.first);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: graph_on_two_streams
  const auto graph = end_capture(f.first);
  const auto first = instantiate(graph);
  check(cudaGraphLaunch(first, f.first));
  check(cudaGraphLaunch(mended ? first : instantiate(graph), f.second));
  return device_holds(f.data, 1);
}
} // namespace

std::vector<pair> graph_pairs()
{
  return {
    {"graph_branches", graph_branches, hazard::read_after_write},
    {"graph_chains", graph_chains, hazard::read_after_write},
    {"graph_on_two_streams", graph_on_two_streams, hazard::write_after_write},
    {"graph_edge", graph_edge, hazard::read_after_write},
    {"child_graph", child_graph, hazard::read_after_write},
    {"graph_event_nodes", graph_event_nodes, hazard::read_after_write},
    {"graph_then_stream", graph_then_stream, hazard::read_after_write},
    {"stream_then_graph", stream_then_graph, hazard::read_after_write},
    {"graph_relaunch", graph_relaunch, hazard::write_after_read},
    {"graph_update", graph_update, hazard::read_after_write},
  };
}
} // namespace corpus
