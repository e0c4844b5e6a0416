// Times one kernel inside a captured graph, at each replay.

#include <cuda/stream>

#include <cuda_events/sync.h>

#include "example.h"

namespace
{
namespace events = cuda_events;
using example::check;

__global__ void pause_for(unsigned nanoseconds)
{
  __nanosleep(nanoseconds);
}

void replay()
{
  const cuda::stream stream{cuda::devices[0]};
  cudaGraph_t graph          = nullptr;
  cudaGraphExec_t executable = nullptr;

  // [external]
  const cuda::timed_event start{cuda::devices[0]};
  const cuda::timed_event end{cuda::devices[0]};

  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  events::record(stream, events::external, start);
  pause_for<<<1, 1, 0, stream.get()>>>(50'000);
  events::record(stream, events::external, end);
  check(cudaStreamEndCapture(stream.get(), &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));

  for (int run = 0; run < 3; ++run)
  {
    check(cudaGraphLaunch(executable, stream.get()));
    std::cout << "replay " << run << ": " << events::elapsed(start, end).count()
              << " ns\n";
  }
  // [/external]
  check(cudaGraphExecDestroy(executable));
  check(cudaGraphDestroy(graph));
}
} // namespace

int main()
{
  return example::run(replay);
}
