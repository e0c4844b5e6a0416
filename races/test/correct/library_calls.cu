// NVIDIA's libraries on two streams at once, which share their input and nothing else.

#include <array>
#include <cstring>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cublas_v2.h>
#include <cufft.h>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
//! The bits of a float, for the helpers that take ints.
int bits_of(float value)
{
  int bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

bool cub_two_streams()
{
  const fixture f;
  const int* const ones  = device_ints(1, large_count);
  int* const prefixes    = device_ints(0, large_count);
  std::size_t sum_bytes  = 0;
  std::size_t scan_bytes = 0;
  check(cub::DeviceReduce::Sum(nullptr, sum_bytes, ones, f.result, large_count));
  check(cub::DeviceScan::InclusiveSum(nullptr, scan_bytes, ones, prefixes, large_count));
  for (int step = 0; step < 3; ++step)
  {
    void* sum_storage  = nullptr;
    void* scan_storage = nullptr;
    check(cudaMallocAsync(&sum_storage, sum_bytes, f.first));
    check(cub::DeviceReduce::Sum(sum_storage, sum_bytes, ones, f.result, large_count, f.first));
    check(cudaFreeAsync(sum_storage, f.first));
    check(cudaMallocAsync(&scan_storage, scan_bytes, f.second));
    check(cub::DeviceScan::InclusiveSum(scan_storage, scan_bytes, ones, prefixes, large_count, f.second));
    check(cudaFreeAsync(scan_storage, f.second));
  }
  return device_holds(f.result, large_count, 1) && device_holds(prefixes + large_count - 1, large_count, 1);
}

//! One handle serves both streams, which write the two halves of one matrix.
bool cublas_two_streams()
{
  constexpr int n      = 128;
  constexpr float one  = 1;
  constexpr float zero = 0;
  const fixture f;
  const auto* const a = reinterpret_cast<const float*>(device_ints(bits_of(1), n * n));
  int* const product  = device_ints(0, n * n);
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas));
  for (int step = 0; step < 4; ++step)
  {
    const bool is_left = step % 2 == 0;
    auto* const half   = reinterpret_cast<float*>(product) + (is_left ? 0 : n * n / 2);
    check(cublasSetStream(blas, is_left ? f.first : f.second));
    check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n / 2, n, &one, a, n, a, n, &zero, half, n));
  }
  const bool is_right = device_holds(product, bits_of(n), n * n);
  check(cublasDestroy(blas));
  return is_right;
}

//! The transform of a constant has the sum in its first element.
bool cufft_two_streams()
{
  constexpr int points = count / 2;
  const fixture f;
  auto* const signal       = reinterpret_cast<cufftComplex*>(device_ints(bits_of(1)));
  const std::array streams = {f.first, f.second};
  const std::array spectra = {f.data, f.result};
  std::array<cufftHandle, 2> plans{};
  for (std::size_t index = 0; index < plans.size(); ++index)
  {
    check(cufftPlan1d(&plans[index], points, CUFFT_C2C, 1));
    check(cufftSetStream(plans[index], streams[index]));
  }
  for (std::size_t step = 0; step < 4; ++step)
  {
    check(cufftExecC2C(plans[step % 2], signal, reinterpret_cast<cufftComplex*>(spectra[step % 2]), CUFFT_FORWARD));
  }
  return device_holds(f.data, bits_of(points), 2) && device_holds(f.result, bits_of(points), 2);
}
} // namespace

std::vector<program> library_programs()
{
  return {
    {"cub_two_streams", cub_two_streams},
    {"cublas_two_streams", cublas_two_streams},
    {"cufft_two_streams", cufft_two_streams},
  };
}
} // namespace corpus
