// Threads, child processes, contexts, and the programs in which a failure is scripted.

#include "support.h"

#include <cstdlib>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace cases
{

extern "C" void per_thread_streams(const setup& gpu)
{
  gpu.launch(CU_STREAM_PER_THREAD, writes(gpu.data)); // race: per_thread_streams
  CUevent written = record(CU_STREAM_PER_THREAD);
  std::thread{[&] {
    check(cuCtxSetCurrent(gpu.context));
    if (gpu.mended)
    {
      check(cuStreamWaitEvent(CU_STREAM_PER_THREAD, written, 0));
    }
    gpu.launch(CU_STREAM_PER_THREAD, reads(gpu.data)); // race: per_thread_streams
  }}.join();
  check(cuCtxSynchronize());
}

extern "C" void worker_waits(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data)); // race: worker_waits
  std::thread{[&] {
    check(cuCtxSetCurrent(gpu.context));
    check(cuStreamSynchronize(gpu.mended ? gpu.first : gpu.second));
  }}.join();
  gpu.launch(gpu.second, reads(gpu.data)); // race: worker_waits
}

// The child runs the collector's exit handler, which must neither hang nor report.
extern "C" void fork_between_launches(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data)); // race: fork_between_launches
  check(cuMemcpyDtoHAsync(gpu.pinned, gpu.other, setup::bytes, gpu.first));
  const pid_t child = fork();
  if (child == 0)
  {
    std::exit(0);
  }
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0);
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data)); // race: fork_between_launches
  check(cuCtxSynchronize());
}

extern "C" void context_destroyed(const setup& gpu)
{
  CUcontext context = nullptr;
  check(cuCtxCreate(&context, nullptr, 0, 0));
  const setup own{gpu.mended, context};
  own.launch(own.first, writes(own.data)); // race: context_destroyed
  own.order_if_mended();
  own.launch(own.second, reads(own.data)); // race: context_destroyed
  check(cuCtxDestroy(context));
  gpu.launch(gpu.first, writes(gpu.data));
}

// The context keeps its address, and the memory may too.
extern "C" void context_reset(const setup& gpu)
{
  gpu.launch(nullptr, writes(gpu.data));
  check(cuDevicePrimaryCtxReset(0));
  CUcontext context = nullptr;
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  const setup fresh{gpu.mended, context};
  fresh.launch(fresh.first, writes(fresh.data)); // race: context_reset
  fresh.order_if_mended();
  fresh.launch(fresh.second, reads(fresh.data)); // race: context_reset
}

extern "C" void illegal_address(const setup& gpu)
{
  gpu.launch(gpu.first, writes(256));
  expect(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
}

// A script can name the kernel `victim`. The race between the other two is there to be found in spite of it.
extern "C" void race_beside_victim(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data));
  gpu.launch(gpu.second, reads(gpu.data));
  check(cuCtxSynchronize());
  load_kernel("victim");
}

} // namespace cases
