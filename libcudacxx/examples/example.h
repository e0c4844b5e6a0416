// What the examples share: a check of runtime calls, device memory, and a main that
// reports errors.

#pragma once

#include <cuda/devices>

#include <cuda_runtime_api.h>

#include <cstddef>
#include <exception>
#include <iostream>
#include <memory>
#include <stdexcept>

namespace example
{
inline void require(bool holds, const char* otherwise)
{
  if (!holds)
  {
    throw std::runtime_error{otherwise};
  }
}

#ifdef __CUDACC__
inline void check(cudaError_t status)
{
  require(status == cudaSuccess, cudaGetErrorString(status));
}

template <class T>
using device_array = std::unique_ptr<T, cudaError_t (*)(void*)>;

template <class T>
device_array<T> allocate(std::size_t count)
{
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {memory, cudaFree};
}
#endif

//! The exit status of `program`: 77, "skipped", if there is no GPU, and 1 if it throws.
template <class Program>
int run(Program program)
{
  bool started = false;
  try
  {
    started = cuda::devices.size() > 0;
    program();
    return 0;
  }
  catch (const std::exception& error)
  {
    std::cerr << (started ? "failed: " : "no GPU: ") << error.what() << '\n';
    return started ? 1 : 77;
  }
}
} // namespace example
