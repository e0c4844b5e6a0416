// Times a short kernel with measure, beside what two events say of it, compares two ways
// to launch it, and picks the best of several.

#include <cuda/stream>

#include <cuda_events/measure.h>
#include <cuda_events/sync.h>

#include "example.h"

namespace
{
__global__ void axpy(float scale, const float* x, float* y, unsigned count)
{
  const unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (index < count)
  {
    y[index] += scale * x[index];
  }
}

constexpr unsigned n = 1U << 20U;

void one_line(const float* x, float* y)
{
  // [measure]
  const cuda::stream stream{cuda::device_ref{0}};
  const auto time = cuda_events::measure(stream, [&](cuda::stream_ref s) {
    axpy<<<n / 256, 256, 0, s.get()>>>(2.0F, x, y, n);
  });
  std::cout << time;
  // [/measure]
}

void two_events(cuda::stream_ref stream, const float* x, float* y)
{
  // [events]
  const cuda::timed_event start{stream};
  axpy<<<n / 256, 256, 0, stream.get()>>>(2.0F, x, y, n);
  const cuda::timed_event end{stream};
  std::cout << cuda_events::elapsed(start, end).count() << " ns\n";
  // [/events]
}

void with_options(cuda::stream_ref stream, const float* x, float* y)
{
  // [options]
  cuda_events::measure_options options;
  options.name       = "axpy";
  options.cold_cache = true;
  options.bytes      = 3 * sizeof(float) * n;
  options.progress   = cuda_events::terminal_progress;
  options.setup      = [&](cuda::stream_ref s) {
    example::check(cudaMemsetAsync(y, 0, sizeof(float) * n, s.get()));
  };
  const auto launch = [&](cuda::stream_ref s) {
    axpy<<<n / 256, 256, 0, s.get()>>>(2.0F, x, y, n);
  };
  std::cout << cuda_events::measure(stream, launch, options);
  // [/options]
}

void two_block_sizes(cuda::stream_ref stream, const float* x, float* y)
{
  // [compare]
  const auto blocks_of = [&](unsigned size) {
    return [=](cuda::stream_ref s) {
      axpy<<<n / size, size, 0, s.get()>>>(2.0F, x, y, n);
    };
  };
  std::cout << cuda_events::compare(stream, blocks_of(64), blocks_of(512));
  // [/compare]
}

void best_block_size(cuda::stream_ref stream, const float* x, float* y)
{
  // [rank]
  std::vector<cuda_events::named_body> variants;
  for (const unsigned size : {64U, 128U, 256U, 512U, 1024U})
  {
    variants.push_back({std::to_string(size) + " threads", [=](cuda::stream_ref s) {
                          axpy<<<n / size, size, 0, s.get()>>>(2.0F, x, y, n);
                        }});
  }
  cuda_events::measure_options options;
  options.name       = "axpy";
  options.parameters = {{"n", std::to_string(n)}};
  options.graph_runs = 100;
  const auto ranking = cuda_events::rank(stream, variants, options);
  std::cout << ranking;
  if (const auto best = ranking.best())
  {
    std::cout << "Use " << best->name << ".\n";
  }
  // [/rank]
}
} // namespace

int main()
{
  return example::run([] {
    const auto x = example::allocate<float>(n);
    const auto y = example::allocate<float>(n);
    example::check(cudaMemset(x.get(), 0x3F, sizeof(float) * n));
    example::check(cudaMemset(y.get(), 0x3F, sizeof(float) * n));
    example::check(cudaDeviceSynchronize());
    const cuda::stream stream{cuda::devices[0]};

    std::cout << "axpy on " << n << " floats, by measure:\n";
    one_line(x.get(), y.get());
    std::cout << "\nThe same launch between two plain events: ";
    two_events(stream, x.get(), y.get());
    std::cout << "\nWith a cold cache:\n";
    with_options(stream, x.get(), y.get());
    std::cout << "\nBlocks of 512 threads against blocks of 64:\n";
    two_block_sizes(stream, x.get(), y.get());
    std::cout << "\nThe best of five block sizes:\n";
    best_block_size(stream, x.get(), y.get());
    example::check(cudaGetLastError());
  });
}
