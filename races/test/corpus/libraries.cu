// Races of kernels whose source the program does not have when it is built, and races across a library's calls.

#include <chrono>
#include <string>
#include <thread>

#include <cublas_v2.h>
#include <nvrtc.h>

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
constexpr float one  = 1;
constexpr float zero = 0;
constexpr auto op    = CUBLAS_OP_N; // Short, so that a product fits on the one line that is marked.

// Bit patterns of one float, and of two bfloat16 values.
constexpr int float_1   = 0x3f800000;
constexpr int float_32  = 0x42000000;
constexpr int bf16_1    = 0x3f803f80;
constexpr int bf16_1024 = 0x44804480;

// At this size, Hopper's bfloat16 product loads and stores through tensor maps.
constexpr int n           = 1024;
constexpr int matrix_ints = n * n / 2;
constexpr auto bf16       = CUDA_R_16BF;
constexpr auto fp32       = CUBLAS_COMPUTE_32F;
constexpr auto any        = CUBLAS_GEMM_DEFAULT;

cublasHandle_t new_blas(cudaStream_t stream)
{
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas));
  check(cublasSetStream(blas, stream));
  return blas;
}

//! A handle that has computed the bfloat16 product once, since a first call may synchronise.
cublasHandle_t warm_blas(cudaStream_t stream)
{
  const auto blas    = new_blas(stream);
  const int* const a = device_ints(0, matrix_ints);
  int* const c       = device_ints(0, matrix_ints);
  check(cublasGemmEx(blas, op, op, n, n, n, &one, a, bf16, n, a, bf16, n, &zero, c, bf16, n, fp32, any));
  check(cudaDeviceSynchronize());
  return blas;
}

CUfunction compile_copy()
{
  const char* const source = R"(
    extern "C" __global__ void compiled_copy(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; })";
  nvrtcProgram program     = nullptr;
  std::size_t size         = 0;
  check(nvrtcCreateProgram(&program, source, "compiled_copy.cu", 0, nullptr, nullptr));
  check(nvrtcCompileProgram(program, 0, nullptr));
  check(nvrtcGetPTXSize(program, &size));
  std::string ptx(size, '\0');
  check(nvrtcGetPTX(program, ptx.data()));

  CUmodule module   = nullptr;
  CUfunction kernel = nullptr;
  check(DRIVER(cuModuleLoadData)(&module, ptx.c_str()));
  check(DRIVER(cuModuleGetFunction)(&kernel, module, "compiled_copy"));
  return kernel;
}

bool sgemm(bool mended)
{
  const fixture f;
  constexpr int m     = 32;
  const auto blas     = new_blas(f.first);
  const auto* const a = reinterpret_cast<const float*>(device_ints(float_1));
  auto* const c       = reinterpret_cast<float*>(f.data);
  // A first call may synchronise.
  check(cublasSgemm(blas, op, op, m, m, m, &one, a, m, a, m, &zero, c, m));
  check(cudaMemsetAsync(c, 0, bytes, f.first));
  check(cudaDeviceSynchronize());

  check(cublasSgemm(blas, op, op, m, m, m, &one, a, m, a, m, &zero, c, m)); // race: sgemm
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: sgemm
  return device_holds(f.result, float_32);
}

bool gemm_input(bool mended)
{
  const fixture f;
  const auto h       = warm_blas(f.second);
  const auto t       = bf16;
  int* const a       = device_ints(0, matrix_ints);
  const int* const b = device_ints(bf16_1, matrix_ints);
  int* const c       = device_ints(0, matrix_ints);
  fill<<<blocks, threads, 0, f.first>>>(a, bf16_1, matrix_ints); // race: gemm_input
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  check(cublasGemmEx(h, op, op, n, n, n, &one, a, t, n, b, t, n, &zero, c, t, n, fp32, any)); // race: gemm_input
  return device_holds(c, bf16_1024, matrix_ints);
}

bool gemm_output(bool mended)
{
  const fixture f;
  const auto h       = warm_blas(f.first);
  const auto t       = bf16;
  const int* const a = device_ints(bf16_1, matrix_ints);
  const int* const b = device_ints(bf16_1, matrix_ints);
  int* const c       = device_ints(0, matrix_ints);
  check(cublasGemmEx(h, op, op, n, n, n, &one, a, t, n, b, t, n, &zero, c, t, n, fp32, any)); // race: gemm_output
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, c + (matrix_ints / 2)); // race: gemm_output
  return device_holds(f.result, bf16_1024);
}

bool nvrtc_kernel(bool mended)
{
  fixture f;
  const auto kernel = compile_copy();
  const auto launch = DRIVER(cuLaunchKernel);
  void* arguments[] = {&f.result, &f.data};
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: nvrtc_kernel
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  check(launch(kernel, 1, 1, 1, count, 1, 1, 0, f.second, arguments, nullptr)); // race: nvrtc_kernel
  return device_holds(f.result, 1);
}

//! cuBLAS queries events of its own to reuse its workspace. After a pause they have completed.
template <int PauseMs>
bool across_cublas(bool mended)
{
  const fixture f;
  const auto blas     = warm_blas(f.first);
  const int* const a  = device_ints(0, matrix_ints);
  int* const c        = device_ints(0, matrix_ints);
  const auto* const x = reinterpret_cast<const float*>(a);
  auto* const dot     = reinterpret_cast<float*>(device_ints(0));
  const auto use_blas = [&] {
    check(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
    check(cublasGemmEx(blas, op, op, n, n, n, &one, a, bf16, n, a, bf16, n, &zero, c, bf16, n, fp32, any));
    check(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    check(cublasSdot(blas, matrix_ints, x, 1, x, 1, dot));
  };
  use_blas();
  load_kernels();

  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: across_cublas
  use_blas();
  std::this_thread::sleep_for(std::chrono::milliseconds{PauseMs});
  use_blas();
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: across_cublas
  return device_holds(f.result, 1);
}
} // namespace

std::vector<pair> library_pairs()
{
  return {
    {"sgemm", sgemm, hazard::read_after_write},
    {"gemm_input", gemm_input, hazard::read_after_write},
    {"gemm_output", gemm_output, hazard::read_after_write},
    {"nvrtc_kernel", nvrtc_kernel, hazard::read_after_write},
    {"across_cublas-0ms", across_cublas<0>, hazard::read_after_write},
    {"across_cublas-20ms", across_cublas<20>, hazard::read_after_write},
    {"across_cublas-500ms", across_cublas<500>, hazard::read_after_write},
  };
}
} // namespace corpus
