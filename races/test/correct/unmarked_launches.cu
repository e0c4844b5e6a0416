// Long runs, most of whose launches come from a copy of their module. Each must compute what it does without that.

#include <array>
#include <thread>

#include <cooperative_groups.h>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
constexpr int many_steps = 300;

__device__ int launches_counted;
__constant__ int constant_addend;

__global__ void count_launch()
{
  ++launches_counted;
}

__global__ void add_constant(int* data)
{
  data[threadIdx.x] += constant_addend;
}

//! The compiler reads the variable through an address that may be in any kind of memory.
__global__ void add_through_pointer(int* data, const int* other_addend)
{
  data[threadIdx.x] += *(other_addend != nullptr ? other_addend : &constant_addend);
}

// NOLINTBEGIN(cppcoreguidelines-virtual-class-destructor): They are never destroyed.
struct counter_base
{
  __device__ virtual int next(int value) const = 0;
};

struct counter_by_two : counter_base
{
  __device__ int next(int value) const override
  {
    return value + 2;
  }
};

// NOLINTEND(cppcoreguidelines-virtual-class-destructor)

__global__ void make_counter(counter_base* place)
{
  new (place) counter_by_two;
}

__global__ void use_counter(const counter_base* counter, int* data)
{
  data[threadIdx.x] = counter->next(data[threadIdx.x]);
}

//! The kernels that use their module's variables and functions stay marked, among others of that module that do not.
__global__ void add_in_same_module(int* data)
{
  ++data[threadIdx.x];
}

bool module_variables_in_long_run()
{
  const fixture f;
  int* const others   = device_ints(0, threads);
  auto* const counter = reinterpret_cast<counter_base*>(device_ints(0));
  make_counter<<<1, 1, 0, f.first>>>(counter);
  for (int step = 0; step < many_steps; ++step)
  {
    check(cudaMemcpyToSymbolAsync(constant_addend, &step, sizeof step, 0, cudaMemcpyHostToDevice, f.first));
    count_launch<<<1, 1, 0, f.first>>>();
    add_constant<<<1, threads, 0, f.first>>>(f.data);
    add_through_pointer<<<1, threads, 0, f.first>>>(f.data, nullptr);
    use_counter<<<1, threads, 0, f.first>>>(counter, f.result);
    for (int other = 0; other < 5; ++other)
    {
      add_in_same_module<<<1, threads, 0, f.first>>>(others);
    }
  }
  int counted = 0;
  check(cudaDeviceSynchronize());
  check(cudaMemcpyFromSymbol(&counted, launches_counted, sizeof counted));
  return counted == many_steps && device_holds(f.data, many_steps * (many_steps - 1), threads)
      && device_holds(f.result, 2 * many_steps, threads) && device_holds(others, 5 * many_steps, threads);
}

__global__ void add_through_shared(int* data, int last)
{
  extern __shared__ int scratch[];
  scratch[last - threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = scratch[last - threadIdx.x] + 1;
}

//! A launch beyond the limit must also still fail.
bool shared_limit_keeps_changing()
{
  const fixture f;
  bool is_refused = true;
  for (int step = 0; step < many_steps; ++step)
  {
    const int size = (50 << 10) + (16 * (step % 4));
    check(cudaStreamSynchronize(f.first));
    check(cudaFuncSetAttribute(add_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, size));
    for (volatile int beyond = 0; beyond < 2; beyond = beyond + 1)
    {
      add_through_shared<<<1, threads, size + (16 * beyond), f.first>>>(f.data, (size / 4) - 1);
      is_refused = is_refused && (cudaGetLastError() != cudaSuccess) == (beyond != 0);
    }
  }
  return is_refused && device_holds(f.data, many_steps, threads);
}

//! The graph keeps the limit that it was made with.
bool shared_limit_lowered_after_capture()
{
  constexpr int size = 64 << 10;
  const fixture f;
  check(cudaFuncSetAttribute(add_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, size));
  begin_capture(f.first);
  add_through_shared<<<1, threads, size, f.first>>>(f.data, (size / 4) - 1);
  const auto graph = instantiate(end_capture(f.first));
  for (int step = 0; step < many_steps; ++step)
  {
    if (step == 30)
    {
      check(cudaFuncSetAttribute(add_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024));
    }
    check(cudaGraphLaunch(graph, f.first));
  }
  return device_holds(f.data, many_steps, threads);
}

__global__ void rotate_in_grid(int* data)
{
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const int value                           = data[(grid.thread_rank() + threads) % grid.size()];
  grid.sync();
  data[grid.thread_rank()] = value + 1;
}

__global__ void add_cluster_size(int* data)
{
#if __CUDA_ARCH__ >= 900
  cooperative_groups::this_cluster().sync();
  data[(blockIdx.x * blockDim.x) + threadIdx.x] += static_cast<int>(cooperative_groups::this_cluster().num_blocks());
#endif
}

//! Each is launched in a stream, and as a graph's node.
bool cooperative_and_cluster_long_run()
{
  if (gpu_generation() < 9)
  {
    skip("it needs clusters");
  }
  constexpr int cluster = 16;
  const fixture f;
  int* const wide = device_ints(0, cluster * threads);
  check(cudaFuncSetAttribute(add_cluster_size, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  const auto launch_both = [&] {
    int* data       = f.data;
    void* arguments = static_cast<void*>(&data);
    check(cudaLaunchCooperativeKernel(rotate_in_grid, count / threads, threads, &arguments, 0, f.first));
    cudaLaunchAttribute size{cudaLaunchAttributeClusterDimension, {}, {}};
    size.val.clusterDim = {cluster, 1, 1};
    const cudaLaunchConfig_t config{cluster, threads, 0, f.first, &size, 1};
    check(cudaLaunchKernelEx(&config, add_cluster_size, wide));
    for (int other = 0; other < 2; ++other)
    {
      increment<<<blocks, threads, 0, f.first>>>(f.result);
    }
  };
  begin_capture(f.first);
  launch_both();
  const auto graph = instantiate(end_capture(f.first));
  for (int step = 0; step < many_steps; ++step)
  {
    launch_both();
    check(cudaGraphLaunch(graph, f.first));
  }
  return device_holds(f.data, 2 * many_steps) && device_holds(wide, 2 * many_steps * cluster, cluster * threads);
}

__global__ void add_amount(int* data, int amount)
{
  data[threadIdx.x] += amount;
}

//! The graph has the kernel as a node of its own, and once more in a child.
bool graph_updates_in_long_run()
{
  const fixture f;
  int* data  = f.data;
  int amount = 1;
  std::array<void*, 2> arguments{&data, &amount};
  const cudaKernelNodeParams kernel{reinterpret_cast<void*>(add_amount), 1, threads, 0, arguments.data(), nullptr};
  cudaGraphNode_t node = nullptr;
  const auto build     = [&] {
    cudaGraph_t graph    = nullptr;
    cudaGraph_t child    = nullptr;
    cudaGraphNode_t last = nullptr;
    check(cudaGraphCreate(&graph, 0));
    check(cudaGraphCreate(&child, 0));
    check(cudaGraphAddKernelNode(&last, child, nullptr, 0, &kernel));
    check(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
    check(cudaGraphAddChildGraphNode(&last, graph, &node, 1, child));
    return graph;
  };
  const auto executable = instantiate(build());
  const auto own_node   = node;
  int in_node           = 1;
  int in_child          = 1;
  int expected          = 0;
  for (int step = 1; step <= 3 * many_steps; ++step)
  {
    amount = step;
    if (step % 70 == 0)
    {
      cudaGraphExecUpdateResultInfo outcome{};
      check(cudaGraphExecUpdate(executable, build(), &outcome));
      in_node = in_child = step;
    }
    else if (step % 45 == 0)
    {
      check(cudaGraphExecKernelNodeSetParams(executable, own_node, &kernel));
      in_node = step;
    }
    const bool is_enabled = step / 100 != 3;
    if (step % 100 == 0)
    {
      check(cudaGraphNodeSetEnabled(executable, own_node, is_enabled ? 1 : 0));
    }
    check(cudaGraphLaunch(executable, f.first));
    expected += (is_enabled ? in_node : 0) + in_child;
  }
  return device_holds(f.data, expected, threads);
}

//! The program may destroy the node by which the checker would switch the kernel.
bool source_node_destroyed_late()
{
  const fixture f;
  begin_capture(f.first);
  increment<<<blocks, threads, 0, f.first>>>(f.data);
  const auto source     = end_capture(f.first);
  const auto executable = instantiate(source);
  for (int step = 0; step < many_steps; ++step)
  {
    check(cudaGraphLaunch(executable, f.first));
  }
  cudaGraphNode_t node = nullptr;
  std::size_t nodes    = 1;
  check(cudaGraphGetNodes(source, &node, &nodes));
  check(cudaGraphDestroyNode(node));
  return device_holds(f.data, many_steps);
}

//! Each thread holds its stream while it launches, so any of them may hold one when another's copy is due.
bool threads_and_gates_in_long_run()
{
  load_kernels();
  const std::array<fixture, 4> fixtures{};
  std::vector<std::thread> workers;
  workers.reserve(fixtures.size());
  for (const fixture& f : fixtures)
  {
    workers.emplace_back([&f, gates = std::vector<gate>(10)] {
      for (const gate& each : gates)
      {
        for (volatile int step = 0; step < many_steps; step = step + 1)
        {
          if (step == 250)
          {
            each.hold(f.first);
          }
          increment<<<blocks, threads, 0, f.first>>>(f.data);
          copy<<<blocks, threads, 0, f.first>>>(f.result, f.data);
        }
        each.open();
        check(cudaStreamSynchronize(f.first));
      }
    });
  }
  bool is_right = true;
  for (std::thread& worker : workers)
  {
    worker.join();
  }
  for (const fixture& f : fixtures)
  {
    is_right = is_right && device_holds(f.result, 10 * many_steps);
  }
  return is_right;
}

//! Spot checks switch the graph's kernels while earlier launches of it are held.
bool graph_switched_behind_gate()
{
  const fixture f;
  const gate held;
  begin_capture(f.first);
  increment<<<blocks, threads, 0, f.first>>>(f.data);
  increment<<<blocks, threads, 0, f.first>>>(f.result);
  const auto graph = instantiate(end_capture(f.first));
  for (int step = 0; step < 150; ++step)
  {
    if (step == 14)
    {
      held.hold(f.first);
    }
    check(cudaGraphLaunch(graph, f.first));
  }
  held.open();
  return device_holds(f.data, 150) && device_holds(f.result, 150);
}

__global__ void spin_until_set(const volatile int* word)
{
  while (*word == 0)
  {
  }
}

//! Loading a copy would wait for the spinning kernel, which waits for the host.
bool copy_due_beside_spinning_kernel()
{
  const fixture f;
  int* const word = pinned_ints(0);
  load_kernels();
  spin_until_set<<<1, 1, 0, f.second>>>(word);
  for (int step = 0; step < many_steps; ++step)
  {
    increment<<<blocks, threads, 0, f.first>>>(f.data);
    if (step == 40)
    {
      *static_cast<volatile int*>(word) = 1;
      check(cudaStreamSynchronize(f.second));
    }
  }
  return device_holds(f.data, many_steps);
}
} // namespace

std::vector<program> unmarked_programs()
{
  return {
    {"module_variables_in_long_run", module_variables_in_long_run},
    {"shared_limit_keeps_changing", shared_limit_keeps_changing},
    {"shared_limit_lowered_after_capture", shared_limit_lowered_after_capture},
    {"cooperative_and_cluster_long_run", cooperative_and_cluster_long_run},
    {"graph_updates_in_long_run", graph_updates_in_long_run},
    {"source_node_destroyed_late", source_node_destroyed_late},
    {"threads_and_gates_in_long_run", threads_and_gates_in_long_run},
    {"graph_switched_behind_gate", graph_switched_behind_gate},
    {"copy_due_beside_spinning_kernel", copy_due_beside_spinning_kernel},
  };
}
} // namespace corpus
