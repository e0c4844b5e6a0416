// Continues on a scheduler once two streams have caught up. It builds with stdexec, or
// with nvcc and CCCL.

#include <cuda_events/pool.h>
#include <cuda_events/sender.h>

#include <thread>

#include "example.h"

// [namespace]
#if CUDA_EVENTS_USE_STDEXEC
namespace ex = stdexec;
#else
namespace ex = cuda::experimental::execution;
#endif
// [/namespace]
namespace events = cuda_events;

std::thread::id
thread_that_continues(ex::run_loop& loop, cuda::stream_ref first, cuda::stream_ref second)
{
  const auto post_process = [] {
    return std::this_thread::get_id();
  };
  events::event_pool pool;
  // [sender]
  auto work = ex::when_all(events::when_done(pool.record(first)),
                           events::when_done(pool.record(second)))
            | ex::continues_on(loop.get_scheduler()) // Off the polling thread.
            | ex::then(post_process);
  const auto [result] =
    *ex::sync_wait(std::move(work)); // Throws if the GPU's work failed.
  // [/sender]
  return result;
}

int main()
{
  ex::run_loop loop;
  std::thread worker{[&loop] {
    loop.run();
  }};
  const int status = example::run([&] {
    example::require(thread_that_continues(loop, cudaStreamLegacy, cudaStreamPerThread)
                       == worker.get_id(),
                     "the continuation ran on another thread");
    std::cout << "continued on the loop's thread\n";
  });
  loop.finish();
  worker.join();
  return status;
}
