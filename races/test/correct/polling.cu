// The host and a running kernel hand data to each other through flags, in managed and in pinned memory.

#include <algorithm>
#include <atomic>
#include <thread>

#include <cuda/atomic>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
struct volatile_flag
{
  __host__ __device__ static void fence()
  {
#ifdef __CUDA_ARCH__
    __threadfence_system();
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
  }

  __host__ __device__ static void set(volatile int* flag, int value)
  {
    fence();
    *flag = value;
  }

  __host__ __device__ static bool holds(const volatile int* flag, int value)
  {
    const bool is_set = *flag == value;
    fence();
    return is_set;
  }
};

struct atomic_flag
{
  using reference = cuda::atomic_ref<int, cuda::thread_scope_system>;

  __host__ __device__ static void set(int* flag, int value)
  {
    reference{*flag}.store(value, cuda::memory_order_release);
  }

  __host__ __device__ static bool holds(int* flag, int value)
  {
    return reference{*flag}.load(cuda::memory_order_acquire) == value;
  }
};

//! One block runs this.
template <class Flag>
__global__ void fill_and_signal(int* data, int* flag)
{
  for (unsigned index = threadIdx.x; index < large_count; index += blockDim.x)
  {
    data[index] = 1;
  }
  __syncthreads();
  if (threadIdx.x == 0)
  {
    Flag::set(flag, 1);
  }
}

struct mailbox
{
  int request;
  int reply;
  int input[threads];
  int output[threads];
};

//! One block runs this.
template <class Flag>
__global__ void serve(mailbox* box, int rounds)
{
  for (int round = 1; round <= rounds; ++round)
  {
    while (threadIdx.x == 0 && !Flag::holds(&box->request, round))
    {
    }
    __syncthreads();
    box->output[threadIdx.x] = 2 * box->input[threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0)
    {
      Flag::set(&box->reply, round);
    }
  }
}

template <class Flag>
void poll(int* flag, int value)
{
  while (!Flag::holds(flag, value))
  {
    std::this_thread::yield();
  }
}

using allocator = int* (*)(int value, int size);

//! The flag first has an allocation of its own, and then follows the data in theirs.
template <class Flag, allocator Allocate>
bool polls_then_reads()
{
  const auto stream = new_stream();
  bool is_right     = true;
  for (const bool is_apart : {true, false})
  {
    int* const data = Allocate(0, large_count + 1);
    int* const flag = is_apart ? Allocate(0, 1) : data + large_count;
    fill_and_signal<Flag><<<1, threads, 0, stream>>>(data, flag);
    check(cudaGetLastError());
    poll<Flag>(flag, 1);
    is_right &= host_holds(data, 1, large_count);
    check(cudaStreamSynchronize(stream));
  }
  return is_right;
}

//! The kernel cannot end before the host has written its input, so a checker that waits for it there would hang.
template <class Flag, allocator Allocate>
bool feeds_mailbox()
{
  constexpr int rounds = 100;
  const auto stream    = new_stream();
  auto* const box      = reinterpret_cast<mailbox*>(Allocate(0, sizeof(mailbox) / sizeof(int)));
  bool is_right        = true;
  serve<Flag><<<1, threads, 0, stream>>>(box, rounds);
  check(cudaGetLastError());
  for (int round = 1; round <= rounds; ++round)
  {
    std::fill_n(box->input, threads, round);
    Flag::set(&box->request, round);
    poll<Flag>(&box->reply, round);
    is_right &= host_holds(box->output, 2 * round, threads);
  }
  check(cudaStreamSynchronize(stream));
  return is_right;
}

__global__ void count_blocks(int* progress)
{
  atomicAdd(progress, 1);
  __threadfence_system();
}

bool poll_progress_counter()
{
  int* const progress            = pinned_ints(0, 1);
  const volatile int* const view = progress;
  count_blocks<<<count, 1>>>(progress);
  while (*view < count)
  {
    std::this_thread::yield();
  }
  return device_holds(progress, count, 1);
}

__global__ void copy_when_released(int* to, const int* from, const volatile int* flag)
{
  while (*flag == 0)
  {
  }
  __threadfence_system();
  to[threadIdx.x] = from[threadIdx.x];
}

__global__ void release(volatile int* flag)
{
  *flag = 1;
}

bool mailbox_released_by_kernel()
{
  const fixture f;
  int* const input = pinned_ints(0, threads);
  release<<<1, 1>>>(f.result); // Its first launch would wait for the spinning kernel.
  check(cudaDeviceSynchronize());
  copy_when_released<<<1, threads, 0, f.first>>>(f.result, input, f.data);
  std::fill_n(input, threads, 2);
  release<<<1, 1, 0, f.second>>>(f.data);
  return device_holds(f.result, 2, threads);
}
} // namespace

std::vector<program> polling_programs()
{
  return {
    {"poll_volatile_managed", polls_then_reads<volatile_flag, managed_ints>},
    {"poll_volatile_pinned", polls_then_reads<volatile_flag, pinned_ints>},
    {"poll_atomic_managed", polls_then_reads<atomic_flag, managed_ints>},
    {"poll_atomic_pinned", polls_then_reads<atomic_flag, pinned_ints>},
    {"poll_progress_counter", poll_progress_counter},
    {"mailbox_released_by_kernel", mailbox_released_by_kernel},
    {"mailbox_volatile_managed", feeds_mailbox<volatile_flag, managed_ints>},
    {"mailbox_volatile_pinned", feeds_mailbox<volatile_flag, pinned_ints>},
    {"mailbox_atomic_managed", feeds_mailbox<atomic_flag, managed_ints>},
    {"mailbox_atomic_pinned", feeds_mailbox<atomic_flag, pinned_ints>},
  };
}
} // namespace corpus
