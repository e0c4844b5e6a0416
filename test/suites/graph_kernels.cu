// Where, and in which order, a graph's kernels run.
#include <support/library.h>

#include <cuda_events/graph.h>
#include <cuda_events/pool.h>

namespace
{
__device__ void stay(long long cycles)
{
  for (const long long begin = clock64(); clock64() - begin < cycles;)
  {
  }
}

__global__ void mark_own_sm(unsigned* used)
{
  unsigned sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  used[sm] = 1;
  stay(50'000);
}

__device__ unsigned bulk_blocks_done;

__global__ void start_counting()
{
  bulk_blocks_done = 0;
}

__global__ void bulk()
{
  stay(40'000);
  if (threadIdx.x == 0)
  {
    atomicAdd(&bulk_blocks_done, 1);
  }
}

// Ends once the bulk has begun, so that what follows has to overtake it.
__global__ void await_bulk()
{
  for (int tries = 0; tries < 10'000 && atomicAdd(&bulk_blocks_done, 0) == 0; ++tries)
  {
    stay(1000);
  }
}

__global__ void note_bulk_progress(unsigned* seen)
{
  *seen = atomicAdd(&bulk_blocks_done, 0);
}
} // namespace

TEST_CASE_METHOD(test::gpu_fixture, "A graph for a green stream runs on that context's SMs alone", "[green][kernels]")
{
  constexpr std::size_t most_sms = 1024;
  const test::green_context green;
  const auto sms_used_by = [&](events::graph graph) {
    const test::pinned_words used{most_sms};
    graph.add([&](cuda::stream_ref stream) {
      mark_own_sm<<<2000, 1024, 0, stream.get()>>>(reinterpret_cast<unsigned*>(used.address()));
    });
    graph.submit(green.stream());
    cuda::stream_ref{green.stream()}.sync();
    unsigned count = 0;
    for (std::size_t sm = 0; sm < most_sms; ++sm)
    {
      count += used[sm];
    }
    return count;
  };
  CHECK(sms_used_by(events::graph{green.stream()}) == test::green_context::sm_count);
  CHECK(sms_used_by(events::graph{test::device}) > test::green_context::sm_count);
}

TEST_CASE_METHOD(test::gpu_fixture,
                 "With keep_priorities, urgent work in a graph overtakes the bulk",
                 "[graph][kernels][no-sanitizer-pace]")
{
  constexpr unsigned bulk_blocks = 20'000;
  const cuda::stream stream{test::device};
  const cuda::stream urgent{test::device, -5};
  const test::pinned_words seen;
  events::event_pool pool;
  const auto bulk_done_first = [&](events::graph_options options) {
    events::graph graph{test::device};
    graph.add([&](cuda::stream_ref stage) {
      start_counting<<<1, 1, 0, stage.get()>>>();
      pool.fork(stage, urgent);
      await_bulk<<<1, 1, 0, urgent.get()>>>();
      bulk<<<bulk_blocks, 1024, 0, stage.get()>>>();
      note_bulk_progress<<<1, 1024, 0, urgent.get()>>>(reinterpret_cast<unsigned*>(seen.address()));
      pool.join(stage, urgent);
    });
    graph.instantiate(options);
    graph.submit(stream);
    stream.sync();
    return seen[0];
  };
  CHECK(bulk_done_first({true}) < bulk_blocks / 2);
  CHECK(bulk_done_first({false}) > bulk_blocks / 2);
}
