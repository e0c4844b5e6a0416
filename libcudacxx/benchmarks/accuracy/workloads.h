// The work whose time the accuracy benchmark takes. It is a C library, so that Triton's timers can run the same
// kernels.

#pragma once

#include <cuda_runtime_api.h>

extern "C"
{
  int workload_count();
  const char* workload_name(int index);
  //! Whether it is a single kernel, for which the goals hold, rather than several, a copy or a memset.
  bool workload_is_one_kernel(int index);
  void workload_launch(int index, cudaStream_t stream);
  //! A kernel of about that length.
  void workload_spin(cudaStream_t stream, double microseconds);
}
