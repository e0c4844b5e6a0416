// Graphs with nodes other than kernels and copies, and a capture that the checker must not invalidate.

#include <thread>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
void add_one_on_host(void* argument)
{
  int* const host = static_cast<int*>(argument);
  for (int index = 0; index < large_count; ++index)
  {
    ++host[index];
  }
}

__global__ void count_to(int* counter, int limit, cudaGraphConditionalHandle condition)
{
  cudaGraphSetConditional(condition, ++*counter < limit ? 1 : 0);
}

void launch_three_times(cudaGraph_t graph, cudaStream_t stream)
{
  const auto executable = instantiate(graph);
  for (int launch = 0; launch < 3; ++launch)
  {
    check(cudaGraphLaunch(executable, stream));
  }
}

bool host_node()
{
  const auto stream = new_stream();
  int* const data   = device_ints(0, large_count);
  int* const host   = pinned_ints(0, large_count);
  begin_capture(stream);
  increment<<<blocks, threads, 0, stream>>>(data, large_count);
  check(cudaMemcpyAsync(host, data, large_bytes, cudaMemcpyDeviceToHost, stream));
  check(cudaLaunchHostFunc(stream, add_one_on_host, host));
  check(cudaMemcpyAsync(data, host, large_bytes, cudaMemcpyHostToDevice, stream));
  launch_three_times(end_capture(stream), stream);
  return device_holds(data, 6, large_count) && host_holds(host, 6, large_count);
}

bool conditional_node()
{
  constexpr int turns = 5;
  const fixture f;
  int* const counter = device_ints(0, 1);
  cudaGraph_t graph  = nullptr;
  cudaGraphConditionalHandle condition{};
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphConditionalHandleCreate(&condition, graph, 1, cudaGraphCondAssignDefault));

  cudaGraphNodeParams loop{};
  loop.type               = cudaGraphNodeTypeConditional;
  loop.conditional.handle = condition;
  loop.conditional.type   = cudaGraphCondTypeWhile;
  loop.conditional.size   = 1;
  cudaGraphNode_t node    = nullptr;
  check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));

  cudaGraph_t body = loop.conditional.phGraph_out[0];
  check(cudaStreamBeginCaptureToGraph(f.first, body, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  increment<<<blocks, threads, 0, f.first>>>(f.data);
  count_to<<<1, 1, 0, f.first>>>(counter, turns, condition);
  check(cudaStreamEndCapture(f.first, &body));

  check(cudaGraphLaunch(instantiate(graph), f.first));
  wait_for(f.second, f.first);
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data);
  return device_holds(f.result, turns);
}

//! The second allocation may get the address of the first.
bool memory_nodes()
{
  const fixture f;
  begin_capture(f.first);
  for (int stage = 0; stage < 2; ++stage)
  {
    int* scratch = nullptr;
    check(cudaMallocAsync(&scratch, bytes, f.first));
    copy<<<blocks, threads, 0, f.first>>>(scratch, f.data);
    wait_for(f.second, f.first);
    increment<<<blocks, threads, 0, f.second>>>(scratch);
    copy<<<blocks, threads, 0, f.second>>>(f.data, scratch);
    wait_for(f.first, f.second);
    check(cudaFreeAsync(scratch, f.first));
  }
  launch_three_times(end_capture(f.first), f.first);
  return device_holds(f.data, 6);
}

//! In global mode, an allocation or a synchronisation on any thread would invalidate the capture.
bool capture_beside_work()
{
  const fixture f;
  const gate start;
  int* const host = pinned_ints(0);
  load_kernels();
  start.hold(f.second);
  increment<<<blocks, threads, 0, f.second>>>(f.result);

  begin_capture(f.first);
  increment<<<blocks, threads, 0, f.first>>>(f.data);
  increment<<<blocks, threads, 0, f.second>>>(f.result);
  std::thread{[&] {
    check(cudaSetDevice(0));
    increment<<<blocks, threads, 0, f.second>>>(f.result);
    check(cudaMemcpyAsync(host, f.result, bytes, cudaMemcpyDeviceToHost, f.second));
  }}.join();
  start.open();
  increment<<<blocks, threads, 0, f.first>>>(f.data);
  launch_three_times(end_capture(f.first), f.first);
  return device_holds(f.data, 6) && host_holds(host, 3);
}
} // namespace

std::vector<program> graph_programs()
{
  return {
    {"host_node", host_node},
    {"conditional_node", conditional_node},
    {"memory_nodes", memory_nodes},
    {"capture_beside_work", capture_beside_work},
  };
}
} // namespace corpus
