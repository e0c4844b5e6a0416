// Builds a graph of two stages, and times each at every submit.

#include <cuda_events/graph.h>
#include <cuda_events/sync.h>

#include "example.h"

namespace
{
namespace events = cuda_events;
using example::check;

constexpr int size = 1 << 20;

__global__ void add_up(int* total)
{
  atomicAdd(total, 1);
}

void run_stages()
{
  const cuda::device_ref device = cuda::devices[0];
  const cuda::stream stream{device};
  const auto total = example::allocate<int>(1);

  // [graph]
  const auto clear = [&](cuda::stream_ref on) {
    check(cudaMemsetAsync(total.get(), 0, sizeof(int), on.get()));
  };
  const auto count = [&](cuda::stream_ref on) {
    add_up<<<size / 256, 256, 0, on.get()>>>(total.get());
  };
  const cuda::timed_event start{device};
  const cuda::timed_event cleared{device};
  const cuda::timed_event counted{device};

  events::graph graph{device};
  auto last = graph.add_record(start);
  last      = graph.add(clear, {last}, "clear");
  last      = graph.add_record(cleared, {last});
  last      = graph.add(count, {last}, "count");
  graph.add_record(counted, {last});

  for (int run = 0; run < 3; ++run)
  {
    graph.submit(stream);
    std::cout << "clear: " << events::elapsed(start, cleared).count() << " ns, "
              << "count: " << events::elapsed(cleared, counted).count() << " ns\n";
  }
  // [/graph]

  int result = 0;
  check(cudaMemcpy(&result, total.get(), sizeof result, cudaMemcpyDefault));
  example::require(result == size, "the stages ran out of order");
}
} // namespace

int main()
{
  return example::run(run_stages);
}
