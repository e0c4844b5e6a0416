// A programmatic dependent launch that touches the data of earlier work without having waited for it.

#include <array>

#include "dependent_launch.h"
#include "pairs.h"

namespace corpus
{
namespace
{
__global__ void produce(int* data)
{
  trigger();
  data[thread_index()] = 1;
}

__global__ void produce_after_wait(int* data)
{
  grid_wait();
  trigger();
  data[thread_index()] = 1;
}

__global__ void trigger_wait_produce(int* data)
{
  trigger();
  grid_wait();
  data[thread_index()] = 1;
}

__global__ void copy_without_wait(int* to, const int* from)
{
  trigger();
  to[thread_index()] = from[thread_index()];
}

__global__ void copy_after_wait(int* to, const int* from)
{
  grid_wait();
  to[thread_index()] = from[thread_index()];
}

__global__ void copy_with_optional_wait(int* to, const int* from, bool waits)
{
  if (waits)
  {
    grid_wait();
  }
  to[thread_index()] = from[thread_index()];
}

__global__ void add_around_wait(int* to, const int* early, const int* late)
{
  const int term = early[thread_index()];
  grid_wait();
  to[thread_index()] = term + late[thread_index()];
}

__global__ void store_around_wait(int* early, int* late)
{
  early[thread_index()] = 2;
  grid_wait();
  late[thread_index()] = 2;
}

__device__ __noinline__ int own_element(const int* from)
{
  return from[thread_index()];
}

__global__ void add_with_subroutine(int* to, const int* early, const int* late)
{
  const int term = own_element(early);
  grid_wait();
  to[thread_index()] = term + late[thread_index()];
}

__global__ void copy_with_early_exit(int* to, const int* from, unsigned waiting_blocks)
{
  if (blockIdx.x >= waiting_blocks)
  {
    to[thread_index()] = from[thread_index()];
    return;
  }
  grid_wait();
  __syncthreads();
  atomicAdd(&to[thread_index()], from[thread_index()]);
}

auto consumer(bool mended)
{
  return mended ? copy_after_wait : copy_without_wait;
}

//! The inputs of add_around_wait. The twin loads the weights early, and the racy variant the predecessor's output.
struct terms
{
  terms(bool mended, const int* output, const int* weights)
      : early{mended ? weights : output}
      , late{mended ? output : weights}
  {}

  const int* early;
  const int* late;
};

cudaKernelNodeParams node_of(void* kernel, void** arguments)
{
  cudaKernelNodeParams node{};
  node.func         = kernel;
  node.gridDim      = dim3{covering_blocks};
  node.blockDim     = dim3{threads};
  node.kernelParams = arguments;
  return node;
}

bool pdl_wait_missing(bool mended)
{
  require_dependent_launch();
  const fixture f;
  const auto launch = dependent_on(f.first);
  produce<<<covering_blocks, threads, 0, f.first>>>(f.data); // race: pdl_wait_missing
  check(cudaLaunchKernelEx(&launch, consumer(mended), f.result, f.data)); // race: pdl_wait_missing
  return device_holds(f.result, 1);
}

bool pdl_load_in_subroutine(bool mended)
{
  require_dependent_launch();
  const fixture f;
  const terms in{mended, f.data, device_ints(2)};
  const auto launch = dependent_on(f.first);
  produce<<<covering_blocks, threads, 0, f.first>>>(f.data); // race: pdl_load_in_subroutine
  check(cudaLaunchKernelEx(&launch, add_with_subroutine, f.result, in.early, in.late)); // race: pdl_load_in_subroutine
  return device_holds(f.result, 3);
}

bool pdl_exit_before_wait(bool mended)
{
  require_dependent_launch();
  const fixture f;
  const unsigned waiting = mended ? covering_blocks : 1;
  const auto launch      = dependent_on(f.first);
  produce<<<covering_blocks, threads, 0, f.first>>>(f.data); // race: pdl_exit_before_wait
  check(cudaLaunchKernelEx(&launch, copy_with_early_exit, f.result, f.data, waiting)); // race: pdl_exit_before_wait
  return device_holds(f.result, 1);
}

//! The instances are one block, and many more blocks than the GPU runs at once.
template <unsigned Grid>
bool pdl_load_early(bool mended)
{
  require_dependent_launch();
  constexpr int size = Grid * threads;
  const auto stream  = new_stream();
  int* const data    = device_ints(0, size);
  int* const result  = device_ints(0, size);
  const terms in{mended, data, device_ints(2, size)};
  const auto launch = dependent_on(stream, Grid);
  produce<<<Grid, threads, 0, stream>>>(data); // race: pdl_load_early
  check(cudaLaunchKernelEx(&launch, add_around_wait, result, in.early, in.late)); // race: pdl_load_early
  return device_holds(result, 3, size);
}

//! The early store is over the predecessor's input. In the twin it goes to a buffer that nothing else uses.
bool pdl_store_early(bool mended)
{
  require_dependent_launch();
  const fixture f;
  int* const input  = device_ints(1);
  int* const early  = mended ? f.data : input;
  int* const late   = mended ? input : f.data;
  const auto launch = dependent_on(f.first);
  copy_without_wait<<<covering_blocks, threads, 0, f.first>>>(f.result, input); // race: pdl_store_early
  check(cudaLaunchKernelEx(&launch, store_around_wait, early, late)); // race: pdl_store_early
  return device_holds(f.result, 1) && device_holds(input, 2);
}

//! The kernel has the instruction in both variants.
bool pdl_wait_switched_off(bool mended)
{
  require_dependent_launch();
  const fixture f;
  const auto launch = dependent_on(f.first);
  produce<<<covering_blocks, threads, 0, f.first>>>(f.data); // race: pdl_wait_switched_off
  check(cudaLaunchKernelEx(&launch, copy_with_optional_wait, f.result, f.data, mended)); // race: pdl_wait_switched_off
  return device_holds(f.result, 1);
}

//! The twin's kernel has no wait either, but is launched without the attribute.
bool pdl_driver_api(bool mended)
{
  require_dependent_launch();
  fixture f;
  const auto launch = DRIVER(cuLaunchKernelEx);
  CUfunction kernel = nullptr;
  check(cudaGetFuncBySymbol(&kernel, reinterpret_cast<const void*>(copy_without_wait)));
  CUlaunchAttribute overlap{};
  overlap.id                                           = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = mended ? 0 : 1;
  const CUlaunchConfig config{covering_blocks, 1, 1, threads, 1, 1, 0, f.first, &overlap, 1};
  std::array<void*, 2> arguments{&f.result, &f.data};
  produce<<<covering_blocks, threads, 0, f.first>>>(f.data); // race: pdl_driver_api
  check(launch(&config, kernel, arguments.data(), nullptr)); // race: pdl_driver_api
  return device_holds(f.result, 1);
}

bool pdl_captured_no_wait(bool mended)
{
  require_dependent_launch();
  const fixture f;
  const auto launch = dependent_on(f.first);
  begin_capture(f.first);
  produce<<<covering_blocks, threads, 0, f.first>>>(f.data); // race: pdl_captured_no_wait
  check(cudaLaunchKernelEx(&launch, consumer(mended), f.result, f.data)); // race: pdl_captured_no_wait
  check(cudaGraphLaunch(instantiate(end_capture(f.first)), f.first));
  return device_holds(f.result, 1);
}

bool pdl_captured_load(bool mended)
{
  require_dependent_launch();
  const fixture f;
  const terms in{mended, f.data, device_ints(2)};
  const auto launch = dependent_on(f.first);
  begin_capture(f.first);
  produce<<<covering_blocks, threads, 0, f.first>>>(f.data); // race: pdl_captured_load
  check(cudaLaunchKernelEx(&launch, add_around_wait, f.result, in.early, in.late)); // race: pdl_captured_load
  const auto graph = instantiate(end_capture(f.first));
  for (int step = 0; step < 3; ++step)
  {
    check(cudaGraphLaunch(graph, f.first));
  }
  return device_holds(f.result, 3);
}

bool pdl_graph_edge(bool mended)
{
  require_dependent_launch();
  fixture f;
  terms in{mended, f.data, device_ints(2)};
  std::array<void*, 1> producer_arguments{&f.data};
  std::array<void*, 3> adder_arguments{&f.result, &in.early, &in.late};
  const auto producer = node_of(reinterpret_cast<void*>(produce), producer_arguments.data());
  const auto adder    = node_of(reinterpret_cast<void*>(add_around_wait), adder_arguments.data());
  cudaGraphEdgeData edge{};
  edge.from_port = cudaGraphKernelNodePortProgrammatic;
  edge.type      = cudaGraphDependencyTypeProgrammatic;

  cudaGraph_t graph      = nullptr;
  cudaGraphNode_t writer = nullptr;
  cudaGraphNode_t reader = nullptr;
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddKernelNode(&writer, graph, nullptr, 0, &producer)); // race: pdl_graph_edge
  check(cudaGraphAddKernelNode(&reader, graph, nullptr, 0, &adder)); // race: pdl_graph_edge
  check(cudaGraphAddDependencies(graph, &writer, &reader, &edge, 1));
  check(cudaGraphLaunch(instantiate(graph), f.first));
  return device_holds(f.result, 3);
}

//! The event fires at the trigger, so a stream that waits for it has not waited for the kernel's stores.
bool pdl_event(bool mended)
{
  require_dependent_launch();
  const fixture f;
  const auto triggered = new_event();
  const auto kernel    = consumer(mended);
  cudaLaunchAttribute record{};
  record.id                          = cudaLaunchAttributeProgrammaticEvent;
  record.val.programmaticEvent.event = triggered;
  const cudaLaunchConfig_t recording{dim3{covering_blocks}, dim3{threads}, 0, f.first, &record, 1};
  const cudaLaunchConfig_t waiting{dim3{covering_blocks}, dim3{threads}, 0, f.second, nullptr, 0};
  check(cudaLaunchKernelEx(&recording, produce, f.data)); // race: pdl_event
  check(cudaStreamWaitEvent(f.second, triggered));
  check(cudaLaunchKernelEx(&waiting, kernel, f.result, f.data)); // race: pdl_event
  return device_holds(f.result, 1);
}

//! The third kernel loads the first's output before its own wait. That is right only if the middle kernel has waited
//! for the first before it calls the trigger.
bool chain_of_three(void (*middle_kernel)(int*))
{
  require_dependent_launch();
  const fixture f;
  int* const other  = device_ints(0);
  const auto launch = dependent_on(f.first);
  produce<<<covering_blocks, threads, 0, f.first>>>(f.data); // race: pdl_chain
  check(cudaLaunchKernelEx(&launch, middle_kernel, other));
  check(cudaLaunchKernelEx(&launch, add_around_wait, f.result, f.data, other)); // race: pdl_chain
  return device_holds(f.result, 2);
}

bool middle_never_waits(bool mended)
{
  return chain_of_three(mended ? produce_after_wait : produce);
}

bool middle_triggers_first(bool mended)
{
  return chain_of_three(mended ? produce_after_wait : trigger_wait_produce);
}
} // namespace

std::vector<pair> dependent_launch_pairs()
{
  return {
    {"pdl_wait_missing", pdl_wait_missing, hazard::read_after_write},
    {"pdl_load_early-one_block", pdl_load_early<1>, hazard::read_after_write},
    {"pdl_load_early-many_waves", pdl_load_early<32768>, hazard::read_after_write},
    {"pdl_load_in_subroutine", pdl_load_in_subroutine, hazard::read_after_write},
    {"pdl_exit_before_wait", pdl_exit_before_wait, hazard::read_after_write},
    {"pdl_store_early", pdl_store_early, hazard::write_after_read},
    {"pdl_wait_switched_off", pdl_wait_switched_off, hazard::read_after_write},
    {"pdl_driver_api", pdl_driver_api, hazard::read_after_write},
    {"pdl_captured_no_wait", pdl_captured_no_wait, hazard::read_after_write},
    {"pdl_captured_load", pdl_captured_load, hazard::read_after_write},
    {"pdl_graph_edge", pdl_graph_edge, hazard::read_after_write},
    {"pdl_event", pdl_event, hazard::read_after_write},
    {"pdl_chain-middle_never_waits", middle_never_waits, hazard::read_after_write},
    {"pdl_chain-middle_triggers_first", middle_triggers_first, hazard::read_after_write},
  };
}
} // namespace corpus
