// What the cases with programmatic dependent launch share. Their kernels have one thread for each int.

#pragma once

#include "kernels.h"

namespace corpus
{
//! The blocks that cover an ordinary buffer.
constexpr unsigned covering_blocks = count / threads;

__device__ inline unsigned thread_index()
{
  return (blockIdx.x * blockDim.x) + threadIdx.x;
}

//! Lets the dependent kernel start.
__device__ inline void trigger()
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

//! Waits until the kernels that this one depends on have ended.
__device__ inline void grid_wait()
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

//! Skips the case unless the kernels that run here were compiled with the two instructions above.
inline void require_dependent_launch()
{
  cudaFuncAttributes kernel{};
  if (gpu_generation() < 9 || cudaFuncGetAttributes(&kernel, fill) != cudaSuccess || kernel.ptxVersion < 90)
  {
    skip("programmatic dependent launch needs sm_90");
  }
}

//! Configures a launch that may start as soon as the kernel before it in the stream has called the trigger.
inline cudaLaunchConfig_t dependent_on(cudaStream_t stream, unsigned grid = covering_blocks)
{
  static cudaLaunchAttribute overlap{};
  overlap.id                                         = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  return {dim3{grid}, dim3{threads}, 0, stream, &overlap, 1};
}
} // namespace corpus
