// 62 named cases, from about 1 us to 1 ms, whose recorded runs show the error rates of `cuda-events compare`.
// With -DSLOWER, the two cases named "changed" do about 5% more work, and the two named "launch_bound" take twice as
// long on the host.

#include <cuda/stream>

#include <cuda_events/measure.h>

#include <exception>
#include <iostream>

#include "spin.cuh"
#include "transpose.cuh"

namespace
{
#ifdef SLOWER
constexpr unsigned degree_of_20_us = 9120;
constexpr unsigned degree_of_2_us  = 464;
constexpr int host_factor          = 2;
#else
constexpr unsigned degree_of_20_us = 8640;
constexpr unsigned degree_of_2_us  = 416;
constexpr int host_factor          = 1;
#endif

constexpr unsigned block = 256;

__global__ void axpy(const float* x, float* y)
{
  const unsigned index = (blockIdx.x * block) + threadIdx.x;
  y[index]             = (0.5F * y[index]) + x[index];
}

__global__ void sum(const float* in, float* total, unsigned n)
{
  float part = 0;
  for (unsigned index = (blockIdx.x * block) + threadIdx.x; index < n; index += gridDim.x * block)
  {
    part += in[index];
  }
  for (int offset = 16; offset != 0; offset /= 2)
  {
    part += __shfl_down_sync(~0U, part, offset);
  }
  if (threadIdx.x % 32 == 0)
  {
    atomicAdd(total, part);
  }
}

template <unsigned Degree>
__global__ void polynomial(const float* x, float* y)
{
  const unsigned index = (blockIdx.x * block) + threadIdx.x;
  const float at       = x[index];
  float value          = 1;
#pragma unroll 16
  for (unsigned power = 0; power < Degree; ++power)
  {
    value = (value * at) + 1;
  }
  y[index] = value;
}

enum class mode
{
  warm,
  cold,
  graph,
};

class sweep
{
public:
  sweep(float* in, float* out)
      : in_(in)
      , out_(out)
  {}

  void run()
  {
    axpys(mode::warm, {10, 14, 18, 20, 22, 23, 24, 25, 26, 28});
    axpys(mode::cold, {14, 18, 20, 22, 23, 24});
    axpys(mode::graph, {10, 14, 18, 20});
    transposes(mode::warm, {8, 9, 10, 11, 12, 13});
    transposes(mode::cold, {8, 9, 10, 11, 12, 13});
    transposes(mode::graph, {8, 9, 10});
    sums(mode::warm, {12, 16, 20, 22, 24, 26, 28});
    sums(mode::cold, {16, 20, 24});
    polynomials<64, 512, 2048, 4096, 16384, 32768, 65536, 131072, 262144, 458752>(mode::warm);
    polynomials<64, 1024, 2048>(mode::graph);
    measure("changed", 20, mode::warm, 0, polynomial_of<degree_of_20_us>());
    measure("changed", 2, mode::graph, 0, polynomial_of<degree_of_2_us>());
    launch_bound(1);
    launch_bound(10);
  }

private:
  void measure(const char* name, unsigned n, mode how, std::uint64_t bytes, const cuda_events::stream_function& body)
  {
    cuda_events::measure_options options;
    options.name        = name;
    options.parameters  = {{"n", std::to_string(n)}};
    options.cold_cache  = how == mode::cold;
    options.graph_runs  = how == mode::graph ? 100 : 0;
    options.bytes       = bytes;
    options.warmup_time = std::chrono::milliseconds{5}; // The previous case has kept the GPU busy.
    static_cast<void>(cuda_events::measure(stream_, body, options));
  }

  void axpys(mode how, std::initializer_list<unsigned> exponents)
  {
    for (const unsigned exponent : exponents)
    {
      const unsigned n = 1U << exponent;
      measure(
        "axpy", n, how, 3 * sizeof(float) * n, [&](cudaStream_t on) { axpy<<<n / block, block, 0, on>>>(in_, out_); });
    }
  }

  void launch_bound(unsigned launches)
  {
    measure("launch_bound", launches, mode::warm, 0, [&](cudaStream_t on) {
      using clock      = std::chrono::steady_clock;
      const auto start = clock::now();
      for (unsigned launch = 0; launch < launches; ++launch)
      {
        axpy<<<4, block, 0, on>>>(in_, out_);
      }
      const auto end = start + (host_factor * (clock::now() - start));
      while (clock::now() < end)
      {
      }
    });
  }

  void transposes(mode how, std::initializer_list<unsigned> exponents)
  {
    for (const unsigned exponent : exponents)
    {
      const unsigned n = 1U << exponent;
      measure("transpose", n, how, 2 * sizeof(float) * n * n, [&](cudaStream_t on) {
        using bench::tile;
        bench::transpose<<<dim3{n / tile, n / tile}, dim3{tile, block / tile}, 0, on>>>(in_, out_, n);
      });
    }
  }

  void sums(mode how, std::initializer_list<unsigned> exponents)
  {
    for (const unsigned exponent : exponents)
    {
      const unsigned n = 1U << exponent;
      measure("sum", n, how, sizeof(float) * n, [&](cudaStream_t on) {
        sum<<<std::min(n / block, 1024U), block, 0, on>>>(in_, out_, n);
      });
    }
  }

  template <unsigned Degree>
  [[nodiscard]] cuda_events::stream_function polynomial_of() const
  {
    return [this](cudaStream_t on) { polynomial<Degree><<<128, block, 0, on>>>(in_, out_); };
  }

  template <unsigned... Degrees>
  void polynomials(mode how)
  {
    (measure("polynomial", Degrees, how, 0, polynomial_of<Degrees>()), ...);
  }

  const cuda::stream stream_{cuda::device_ref{0}};
  float* in_;
  float* out_;
};
} // namespace

int main()
try
{
  constexpr std::size_t count = std::size_t{1} << 28U;
  float* memory               = nullptr;
  bench::check(cudaMalloc(&memory, 2 * count * sizeof(float)));
  bench::check(cudaMemset(memory, 0x3F, 2 * count * sizeof(float)));
  bench::check(cudaDeviceSynchronize());
  sweep{memory, memory + count}.run();
  bench::check(cudaFree(memory));
}
catch (const std::exception& error)
{
  std::cerr << error.what() << '\n';
  return 1;
}
