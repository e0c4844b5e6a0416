// Programmatic dependent launches that touch only their own data, or constant weights, before they wait.

#include <utility>

#include "../corpus/dependent_launch.h"
#include "programs.h"

namespace corpus
{
namespace
{
using layer = void (*)(int* to, const int* from, const int* weights);

__global__ void add_weights(int* to, const int* from, const int* weights)
{
  trigger();
  const int weight = weights[thread_index()];
  grid_wait();
  to[thread_index()] = weight + from[thread_index()];
}

//! Only the first warp waits. The others are ordered after it by the block's barrier.
__global__ void add_weights_behind_barrier(int* to, const int* from, const int* weights)
{
  trigger();
  const int weight = weights[thread_index()];
  if (threadIdx.x < warpSize)
  {
    grid_wait();
  }
  __syncthreads();
  to[thread_index()] = weight + from[thread_index()];
}

//! Two buffers take turns as the input and the output, so an even number of layers leaves the result in f.data.
void launch_layers(const fixture& f, layer kernel, const int* weights, int layers)
{
  const auto launch = dependent_on(f.first);
  int* from         = f.data;
  int* to           = f.result;
  for (int index = 0; index < layers; ++index)
  {
    check(cudaLaunchKernelEx(&launch, kernel, to, from, weights));
    std::swap(from, to);
  }
}

bool layers_add_up(layer kernel, int layers)
{
  require_dependent_launch();
  const fixture f;
  launch_layers(f, kernel, device_ints(1), layers);
  return device_holds(f.data, layers);
}

bool layers_add_up_in_graph(layer kernel)
{
  require_dependent_launch();
  constexpr int layers   = 8;
  constexpr int launches = 3;
  const fixture f;
  const int* const weights = device_ints(1);
  begin_capture(f.first);
  launch_layers(f, kernel, weights, layers);
  const auto graph = instantiate(end_capture(f.first));
  for (int launch = 0; launch < launches; ++launch)
  {
    check(cudaGraphLaunch(graph, f.first));
  }
  return device_holds(f.data, layers * launches);
}

bool pdl_early_weights()
{
  return layers_add_up(add_weights, 8);
}

bool pdl_early_weights_in_graph()
{
  return layers_add_up_in_graph(add_weights);
}

bool pdl_one_warp_waits()
{
  return layers_add_up(add_weights_behind_barrier, 8);
}

bool pdl_one_warp_waits_in_graph()
{
  return layers_add_up_in_graph(add_weights_behind_barrier);
}

bool pdl_long_chain()
{
  return layers_add_up(add_weights, 2000);
}

//! The weights are written in the same stream, but an ordinary launch comes between, which starts after they are.
bool pdl_weights_written_earlier()
{
  require_dependent_launch();
  const fixture f;
  int* const weights = device_ints(0);
  for (int step = 1; step <= 2; ++step)
  {
    fill<<<blocks, threads, 0, f.first>>>(weights, step);
    fill<<<blocks, threads, 0, f.first>>>(f.data, 0);
    launch_layers(f, add_weights, weights, 4);
  }
  return device_holds(f.data, 8);
}
} // namespace

std::vector<program> dependent_chain_programs()
{
  return {
    {"pdl_early_weights", pdl_early_weights},
    {"pdl_early_weights_in_graph", pdl_early_weights_in_graph},
    {"pdl_one_warp_waits", pdl_one_warp_waits},
    {"pdl_one_warp_waits_in_graph", pdl_one_warp_waits_in_graph},
    {"pdl_long_chain", pdl_long_chain},
    {"pdl_weights_written_earlier", pdl_weights_written_earlier},
  };
}
} // namespace corpus
