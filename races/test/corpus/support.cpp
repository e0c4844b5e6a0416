#include "support.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <vector>

#include <malloc.h>
#include <sys/mman.h>

namespace corpus
{
void fail(int status, const char* file, int line)
{
  std::fprintf(stderr, "%s:%d: the call failed with status %d\n", file, line, status);
  std::exit(1);
}

void skip(const char* reason)
{
  std::fprintf(stderr, "skipped: %s\n", reason);
  std::exit(77);
}

int print_result(const char* name, bool is_right)
{
  std::printf("case %s: %s\n", name, is_right ? "ok" : "the results are wrong");
  return is_right ? 0 : 1;
}

void* driver_function(const char* name)
{
  void* function = nullptr;
  cudaDriverEntryPointQueryResult found{};
  check(cudaGetDriverEntryPointByVersion(name, &function, 13000, cudaEnableLegacyStream, &found));
  check(found);
  return function;
}

int gpu_generation()
{
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  return major;
}

CUcontext current_context()
{
  CUcontext context = nullptr;
  check(DRIVER(cuCtxGetCurrent)(&context));
  return context;
}

namespace
{
bool has_made_context = false;
} // namespace

bool has_other_contexts()
{
  return has_made_context;
}

CUcontext new_context()
{
  has_made_context  = true;
  CUcontext context = nullptr;
  check(DRIVER(cuCtxCreate)(&context, nullptr, 0, 0));
  return context;
}

cudaStream_t new_stream(unsigned flags)
{
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

cudaEvent_t new_event(unsigned flags)
{
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags));
  return event;
}

int* device_ints(int value, int size)
{
  const std::vector<int> values(size, value);
  int* data = nullptr;
  check(cudaMalloc(&data, size * sizeof(int)));
  check(cudaMemcpy(data, values.data(), size * sizeof(int), cudaMemcpyHostToDevice));
  check(cudaDeviceSynchronize());
  return data;
}

int* pinned_ints(int value, int size)
{
  int* data = nullptr;
  check(cudaHostAlloc(&data, size * sizeof(int), cudaHostAllocPortable | cudaHostAllocMapped));
  std::fill_n(data, size, value);
  return data;
}

int* registered_ones()
{
  void* const pages = mmap(nullptr, large_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check(pages == MAP_FAILED);
  std::fill_n(static_cast<int*>(pages), large_count, 1);
  check(cudaHostRegister(pages, large_bytes, cudaHostRegisterDefault));
  return static_cast<int*>(pages);
}

void require_concurrent_managed_access()
{
  int is_concurrent = 0;
  check(cudaDeviceGetAttribute(&is_concurrent, cudaDevAttrConcurrentManagedAccess, 0));
  if (is_concurrent == 0)
  {
    skip("the host cannot touch managed memory while a kernel runs");
  }
}

int* managed_ints(int value, int size)
{
  require_concurrent_managed_access();
  int* data = nullptr;
  check(cudaMallocManaged(&data, size * sizeof(int)));
  std::fill_n(data, size, value);
  return data;
}

void keep_heap_memory()
{
  check(mallopt(M_MMAP_MAX, 0) == 0);
  check(mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max()) == 0);
}

CUdeviceptr address_of(const volatile void* pointer)
{
  return reinterpret_cast<std::uintptr_t>(pointer);
}

void wait_for(cudaStream_t waiting, cudaStream_t awaited)
{
  const auto event = new_event();
  check(cudaEventRecord(event, awaited));
  check(cudaStreamWaitEvent(waiting, event));
}

void synchronize_if(bool mended, cudaStream_t stream)
{
  if (mended)
  {
    check(cudaStreamSynchronize(stream));
  }
}

bool device_holds(const int* data, int value, int size)
{
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  std::vector<int> values(size);
  check(cudaMemcpy(values.data(), data, size * sizeof(int), cudaMemcpyDefault));
  return host_holds(values.data(), value, size);
}

bool host_holds(const int* data, int value, int size)
{
  return std::count(data, data + size, value) == size;
}

void begin_capture(cudaStream_t stream)
{
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

cudaGraph_t end_capture(cudaStream_t stream)
{
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraphExec_t instantiate(cudaGraph_t graph)
{
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph));
  return executable;
}

void gate::hold(cudaStream_t stream) const
{
  check(DRIVER(cuStreamWaitValue32)(stream, address_of(word_), 1, CU_STREAM_WAIT_VALUE_GEQ));
}

void gate::open() const
{
  std::atomic_thread_fence(std::memory_order_seq_cst);
  *word_ = 1;
}
} // namespace corpus
