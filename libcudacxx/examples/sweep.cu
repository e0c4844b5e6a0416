// Times five ways to transpose a matrix, at four sizes, with a warm and a cold cache. Run
// it under `cuda-events bench`, which collects the results.

#include <cuda/stream>

#include <cuda_events/measure.h>

#include "example.h"

namespace
{
template <unsigned Tile, unsigned Rows>
__global__ void transpose(const float* in, float* out, unsigned n)
{
  __shared__ float staged[Tile][Tile + 1];
  const unsigned left = blockIdx.x * Tile;
  const unsigned top  = blockIdx.y * Tile;
  for (unsigned row = 0; row < Tile; row += Rows)
  {
    const unsigned y       = row + threadIdx.y;
    staged[y][threadIdx.x] = in[((top + y) * n) + left + threadIdx.x];
  }
  __syncthreads();
  for (unsigned row = 0; row < Tile; row += Rows)
  {
    const unsigned y                          = row + threadIdx.y;
    out[((left + y) * n) + top + threadIdx.x] = staged[threadIdx.x][y];
  }
}

// [sweep]
template <unsigned Tile, unsigned Rows>
void time_transpose(cuda::stream_ref stream, const float* in, float* out, unsigned n)
{
  cuda_events::measure_options options;
  options.name       = "transpose";
  options.parameters = {{"n", std::to_string(n)},
                        {"variant", std::to_string(Tile) + 'x' + std::to_string(Rows)}};
  options.bytes      = 2 * sizeof(float) * n * n;
  const auto launch  = [&](cuda::stream_ref s) {
    const dim3 grid{n / Tile, n / Tile};
    transpose<Tile, Rows><<<grid, dim3{Tile, Rows}, 0, s.get()>>>(in, out, n);
  };
  for (const bool cold : {false, true})
  {
    options.cold_cache = cold;
    static_cast<void>(cuda_events::measure(stream, launch, options));
  }
}
// [/sweep]
} // namespace

int main()
{
  return example::run([] {
    constexpr std::size_t largest = 8192;
    const auto in                 = example::allocate<float>(largest * largest);
    const auto out                = example::allocate<float>(largest * largest);
    example::check(cudaMemset(in.get(), 0x3F, sizeof(float) * largest * largest));
    example::check(cudaDeviceSynchronize());
    const cuda::stream stream{cuda::devices[0]};

    for (unsigned n = 1024; n <= largest; n *= 2)
    {
      time_transpose<32, 4>(stream, in.get(), out.get(), n);
      time_transpose<32, 8>(stream, in.get(), out.get(), n);
      time_transpose<32, 32>(stream, in.get(), out.get(), n);
      time_transpose<64, 8>(stream, in.get(), out.get(), n);
      time_transpose<64, 16>(stream, in.get(), out.get(), n);
    }
    example::check(cudaGetLastError());
  });
}
