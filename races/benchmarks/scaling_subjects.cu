// The subjects of scaling.py. Usage: scaling_subjects NAME SIZE
// Each is a correct program. It prints its time and its resident memory, which include the checker's.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>

#include <cuda.h>
#include <cuda_runtime.h>

namespace
{
constexpr int largest_size = 100'000;
constexpr int row_ints     = 8;
constexpr auto row_bytes   = row_ints * sizeof(int);

template <class Status>
void require(Status status, int line = __builtin_LINE())
{
  if (status != Status{})
  {
    std::fprintf(stderr, "line %d: the call failed with status %d\n", line, static_cast<int>(status));
    std::exit(1);
  }
}

template <class Function>
Function* driver_function(const char* name)
{
  void* function = nullptr;
  require(cudaGetDriverEntryPointByVersion(name, &function, 13000, cudaEnableLegacyStream));
  require(function == nullptr);
  return reinterpret_cast<Function*>(function);
}

__global__ void store(int* word)
{
  *word = 1;
}

__global__ void copy_word(int* to, const int* from)
{
  *to = *from;
}

cudaStream_t new_stream()
{
  cudaStream_t stream = nullptr;
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

//! Each step of a subject has a row of its own, so that later work displaces nothing that the checker keeps.
struct rows
{
  int* first = nullptr;

  int* operator[](std::ptrdiff_t step) const
  {
    return first + (step * row_ints);
  }
};

struct resources
{
  resources()
  {
    constexpr auto bytes = largest_size * row_bytes;
    require(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    require(cudaMalloc(&data.first, bytes));
    require(cudaMalloc(&results.first, bytes));
    require(cudaMallocHost(&pinned.first, bytes));
  }

  cudaStream_t producer = new_stream();
  cudaStream_t consumer = new_stream();
  cudaEvent_t event     = nullptr;
  rows data;
  rows results;
  rows pinned;
};

//! While one row is written, the reader reads all the earlier ones.
void pipeline(const resources& r, int steps)
{
  for (int step = 1; step < steps; ++step)
  {
    require(cudaEventRecord(r.event, r.producer));
    require(cudaMemsetAsync(r.data[step], 1, row_bytes, r.producer));
    require(cudaStreamWaitEvent(r.consumer, r.event));
    require(cudaMemcpyAsync(r.results[0], r.data[0], step * row_bytes, cudaMemcpyDeviceToDevice, r.consumer));
  }
}

void launches(const resources& r, int steps)
{
  for (int step = 0; step < steps; ++step)
  {
    store<<<1, 1, 0, step % 2 == 0 ? r.producer : r.consumer>>>(r.data[step]);
  }
}

void graph_nodes(const resources& r, int nodes)
{
  require(cudaStreamBeginCapture(r.producer, cudaStreamCaptureModeGlobal));
  for (int step = 0; step < nodes / 3; ++step)
  {
    require(cudaMemsetAsync(r.data[step], 0, row_bytes, r.producer));
    store<<<1, 1, 0, r.producer>>>(r.data[step]);
    require(cudaMemcpyAsync(r.results[step], r.data[step], row_bytes, cudaMemcpyDeviceToDevice, r.producer));
  }
  cudaGraph_t graph          = nullptr;
  cudaGraphExec_t executable = nullptr;
  require(cudaStreamEndCapture(r.producer, &graph));
  require(cudaGraphInstantiate(&executable, graph));
  for (int launch = 0; launch < 3; ++launch)
  {
    require(cudaGraphLaunch(executable, r.producer));
  }
}

void downloads(const resources& r, int steps)
{
  for (int step = 0; step < steps; ++step)
  {
    require(cudaMemcpyAsync(r.pinned[step], r.data[step], sizeof(int), cudaMemcpyDeviceToHost, r.producer));
  }
}

void value_waits(const resources& r, int steps)
{
  auto* const write  = driver_function<decltype(cuStreamWriteValue32)>("cuStreamWriteValue32");
  auto* const wait   = driver_function<decltype(cuStreamWaitValue32)>("cuStreamWaitValue32");
  const auto counter = reinterpret_cast<CUdeviceptr>(r.data[0] + 1);
  require(write(r.producer, counter, 0, 0));
  copy_word<<<1, 1, 0, r.producer>>>(r.results[0], r.data[0]); // Loads the kernel while no stream waits.
  require(cudaDeviceSynchronize());
  for (int step = 0; step < steps; ++step)
  {
    store<<<1, 1, 0, r.producer>>>(r.data[step]);
    require(write(r.producer, counter, step + 1, 0));
    require(wait(r.consumer, counter, step + 1, CU_STREAM_WAIT_VALUE_GEQ));
    copy_word<<<1, 1, 0, r.consumer>>>(r.results[step], r.data[step]);
  }
}

void allocations(const resources& r, int steps)
{
  for (int step = 0; step < steps; ++step)
  {
    int* scratch = nullptr;
    require(cudaMallocAsync(&scratch, row_bytes, r.producer));
    store<<<1, 1, 0, r.producer>>>(scratch);
    require(cudaFreeAsync(scratch, r.producer));
  }
}

void pinned_stores(const resources& r, int steps)
{
  for (int step = 0; step < steps; ++step)
  {
    store<<<1, 1, 0, r.producer>>>(r.pinned[step]);
  }
}

//! Each stream is forked from one that lasts and joined to it again. The host never waits.
void streams(const resources& r, int steps)
{
  for (int step = 0; step < steps; ++step)
  {
    const auto forked = new_stream();
    require(cudaEventRecord(r.event, r.producer));
    require(cudaStreamWaitEvent(forked, r.event));
    store<<<1, 1, 0, forked>>>(r.data[step]);
    require(cudaEventRecord(r.event, forked));
    require(cudaStreamWaitEvent(r.producer, r.event));
    require(cudaStreamDestroy(forked));
  }
}

//! A figure of /proc/self/status.
double mebibytes(const std::string& key)
{
  std::ifstream status{"/proc/self/status"};
  std::string word;
  while (status >> word && word != key)
  {
  }
  double kibibytes = 0;
  require(!(status >> kibibytes));
  return kibibytes / 1024;
}
} // namespace

int main(int argc, char** argv)
{
  const std::map<std::string, void (*)(const resources&, int)> subjects{
    {"pipeline", pipeline},
    {"launches", launches},
    {"graph_nodes", graph_nodes},
    {"downloads", downloads},
    {"value_waits", value_waits},
    {"allocations", allocations},
    {"pinned_stores", pinned_stores},
    {"streams", streams},
  };
  const long size = argc == 3 ? std::strtol(argv[2], nullptr, 10) : 0;
  if (size < 1 || size > largest_size || subjects.count(argv[1]) == 0)
  {
    std::fputs("usage: scaling_subjects NAME SIZE\n", stderr);
    return 2;
  }
  const resources shared;
  // A wait for the GPU also waits until the checker has caught up.
  const auto run = [&](int steps) {
    subjects.at(argv[1])(shared, steps);
    require(cudaGetLastError());
    require(cudaDeviceSynchronize());
  };
  store<<<1, 1>>>(shared.data[0]);
  require(cudaDeviceSynchronize());
  run(30);

  const double before = mebibytes("VmRSS:");
  const auto start    = std::chrono::steady_clock::now();
  run(static_cast<int>(size));
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf(
    "result: {\"ms\": %.3f, \"start_mib\": %.2f, \"peak_mib\": %.2f}\n", time.count(), before, mebibytes("VmHWM:"));
  return 0;
}
