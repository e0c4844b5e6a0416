// A double-buffered pipeline: while one chunk is computed, the next is uploaded and the
// last is downloaded.
//
// usage: example_pipeline [FOLDER]
// Writes pipeline.json, for Perfetto, and pipeline.dot, for Graphviz, to FOLDER; by
// default, the current one.

#include <cuda_events/basic_event.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/sync.h>
#include <cuda_events/trace.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "example.h"

namespace
{
namespace events = cuda_events;
using example::check;

constexpr int chunks              = 6;
constexpr int chunk_size          = 1 << 22;
constexpr std::size_t chunk_bytes = chunk_size * sizeof(float);

// Heron's method, with far more steps than it needs, to stand for real work.
__global__ void square_roots(const float* input, float* output)
{
  const unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x;
  const float value    = input[index];
  float root           = value;
  for (int step = 0; step < 200; ++step)
  {
    root = 0.5F * (root + (value / root));
  }
  output[index] = root;
}

struct buffer
{
  example::device_array<float> input  = example::allocate<float>(chunk_size);
  example::device_array<float> output = example::allocate<float>(chunk_size);
  events::basic_event<> uploaded{cuda::devices[0]};
  events::basic_event<> computed{cuda::devices[0]};
  events::basic_event<> downloaded{cuda::devices[0]};
};

struct pipeline
{
  cuda::stream upload{cuda::devices[0]};
  cuda::stream compute{cuda::devices[0]};
  cuda::stream download{cuda::devices[0]};
  buffer buffers[2];

  // Replaces each of the values, which are in pinned memory, with its square root.
  void run(float* values, events::stopwatch& watch) const
  {
    for (int chunk = 0; chunk < chunks; ++chunk)
    {
      const buffer& slot = buffers[chunk % 2];
      float* const part  = values + (std::ptrdiff_t{chunk} * chunk_size);
      const bool reused  = chunk >= 2;

      if (reused)
      {
        events::wait(upload, slot.computed);
        events::wait(compute, slot.downloaded);
      }
      // [region]
      {
        const auto region = watch.time("upload", upload);
        check(cudaMemcpyAsync(
          slot.input.get(), part, chunk_bytes, cudaMemcpyDefault, upload.get()));
      }
      // [/region]
      events::record(upload, slot.uploaded, "uploaded");

      events::wait(compute, slot.uploaded);
      {
        const auto region = watch.time("compute", compute);
        square_roots<<<chunk_size / 256, 256, 0, compute.get()>>>(slot.input.get(),
                                                                  slot.output.get());
        check(cudaGetLastError());
      }
      events::record(compute, slot.computed, "computed");

      events::wait(download, slot.computed);
      {
        const auto region = watch.time("download", download);
        check(cudaMemcpyAsync(
          part, slot.output.get(), chunk_bytes, cudaMemcpyDefault, download.get()));
      }
      events::record(download, slot.downloaded, "downloaded");
    }
    events::sync(buffers[(chunks - 1) % 2].downloaded);
  }
};

void trace_pipeline(const std::filesystem::path& folder)
{
  float* values = nullptr;
  check(cudaMallocHost(&values, chunks * chunk_bytes));
  const std::unique_ptr<float, cudaError_t (*)(void*)> owner{values, cudaFreeHost};
  float* const end = values + (std::ptrdiff_t{chunks} * chunk_size);
  std::fill(values, end, 81.0F);
  std::filesystem::create_directories(folder);

  const pipeline stages;
  events::stopwatch watch;
  stages.run(values, watch); // Loading the kernel would dwarf the rest of the picture.
  watch.sync();
  watch.reset();

  // [trace]
  const events::recorder trace;
  stages.run(values, watch);
  watch.sync(); // Regions reach a trace once they have finished.

  std::ofstream timeline{folder / "pipeline.json"};
  std::ofstream diagram{folder / "pipeline.dot"};
  events::write_chrome_trace(timeline, trace);
  events::write_dot(diagram, trace);
  std::cout << events::check(trace);
  // [/trace]

  // [report]
  const events::stopwatch_report report = watch.report();
  std::cout << report;
  if (const events::region_statistics* const compute = report.find("compute"))
  {
    std::cout << "nine chunks in ten are computed within "
              << compute->quantile(0.9).count() << " ns\n";
  }
  // [/report]

  example::require(timeline.flush() && diagram.flush(),
                   "the pictures could not be written");
  example::require(events::check(trace).ok(),
                   "a stream waited for an event that was never recorded");
  const auto is_right = [](float value) {
    return std::abs(value - 3) < 1e-4F;
  };
  example::require(std::all_of(values, end, is_right), "a chunk came back wrong");
}
} // namespace

int main(int count, char** arguments)
{
  return example::run([&] {
    trace_pipeline(count > 1 ? arguments[1] : ".");
  });
}
