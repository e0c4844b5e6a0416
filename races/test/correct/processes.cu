// Threads, forks, a second context and a reset of the device.

#include <atomic>
#include <cstdlib>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
//! Uploads the value on one stream, and increments and downloads it on another, three times with the same buffers.
bool round_trips(int value)
{
  const auto uploader = new_stream();
  const auto worker   = new_stream();
  int* const data     = device_ints(0, large_count);
  int* const host     = pinned_ints(value, large_count);
  for (int trip = 1; trip <= 3; ++trip)
  {
    check(cudaMemcpyAsync(data, host, large_bytes, cudaMemcpyHostToDevice, uploader));
    wait_for(worker, uploader);
    increment<<<blocks, threads, 0, worker>>>(data, large_count);
    check(cudaMemcpyAsync(host, data, large_bytes, cudaMemcpyDeviceToHost, worker));
    check(cudaStreamSynchronize(worker));
    if (!host_holds(host, value + trip, large_count))
    {
      return false;
    }
  }
  return true;
}

bool succeeds(pid_t child)
{
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

bool eight_threads()
{
  std::atomic<int> right{0};
  std::vector<std::thread> workers(8);
  int value = 0;
  for (auto& worker : workers)
  {
    worker = std::thread{[&right](int start) { right += round_trips(start) ? 1 : 0; }, value += 10};
  }
  for (auto& worker : workers)
  {
    worker.join();
  }
  return right == 8;
}

//! The reset finds work that the host never waited for, and later allocations may get the same addresses.
bool device_reset()
{
  const bool before = round_trips(0);
  const auto stream = new_stream();
  increment<<<blocks, threads, 0, stream>>>(device_ints(0));
  check(cudaDeviceReset());
  return before && round_trips(0) && round_trips(10);
}

bool fork_before_cuda()
{
  const pid_t child = fork();
  if (child == 0)
  {
    std::exit(round_trips(0) ? 0 : 1);
  }
  const bool is_right = round_trips(10);
  return succeeds(child) && is_right;
}

//! The child, like a data loader's worker, does not use CUDA.
bool fork_during_download()
{
  const auto stream     = new_stream();
  const int* const ones = device_ints(1, large_count);
  int* const host       = pinned_ints(0, large_count);
  check(cudaMemcpyAsync(host, ones, large_bytes, cudaMemcpyDeviceToHost, stream));
  const pid_t child = fork();
  if (child == 0)
  {
    _exit(0);
  }
  const bool has_succeeded = succeeds(child);
  check(cudaStreamSynchronize(stream));
  return has_succeeded && host_holds(host, 1, large_count) && round_trips(0);
}

//! A peer copy follows the earlier work of both contexts, and comes before their later work.
bool peer_copy()
{
  int* const source  = device_ints(0);
  const auto primary = current_context();
  const auto other   = new_context();
  int* const target  = device_ints(0);
  fill<<<blocks, threads>>>(target, 5);

  check(DRIVER(cuCtxSetCurrent)(primary));
  fill<<<blocks, threads>>>(source, 1);

  check(DRIVER(cuCtxSetCurrent)(other));
  check(DRIVER(cuMemcpyPeer)(address_of(target), other, address_of(source), primary, bytes));
  increment<<<blocks, threads>>>(target);
  const bool has_arrived = device_holds(target, 2);

  check(DRIVER(cuCtxSetCurrent)(primary));
  return has_arrived && device_holds(source, 1);
}
} // namespace

std::vector<program> process_programs()
{
  return {
    {"eight_threads", eight_threads},
    {"device_reset", device_reset},
    {"fork_before_cuda", fork_before_cuda},
    {"fork_during_download", fork_during_download},
    {"peer_copy", peer_copy},
  };
}
} // namespace corpus
