// The work whose time the accuracy benchmark takes. It is a C library, so that Triton's timers can run the same
// kernels.

#pragma once

#include <cuda_runtime_api.h>

extern "C"
{
  int workload_count();
  const char* workload_name(int index);
  //! Whether it is a single kernel, rather than several, a copy or a memset.
  bool workload_is_one_kernel(int index);
  void workload_launch(int index, cudaStream_t stream);
  //! A kernel of about that length.
  void workload_spin(cudaStream_t stream, double microseconds);
  //! A three-point stencil in that many blocks of 512 threads, at most 131,000.
  void workload_stencil(cudaStream_t stream, int blocks);
  //! The same on data that lies that many MiB into the buffers.
  void workload_stencil_at(cudaStream_t stream, int blocks, int mebibytes);
  //! Transposes 512 by 512 floats through shared memory.
  void workload_transpose(cudaStream_t stream);
  //! A short chain of multiplications in each of 32,768 threads, with no loads.
  void workload_arithmetic(cudaStream_t stream);
  //! Reads that much memory, at most 256 MiB.
  void workload_read(cudaStream_t stream, double mebibytes);
  //! Reads 256 MiB that no other workload reads.
  void workload_evict(cudaStream_t stream);
  //! A bf16 matrix product of 8192 cubed, on noise, by cuBLAS.
  void workload_product(cudaStream_t stream);
}
