// Kernels that read or start in ways that the checker may only count.

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
constexpr int image_side = 32;

__global__ void read_line(int* to, cudaTextureObject_t texture)
{
  to[threadIdx.x] = tex1Dfetch<int>(texture, static_cast<int>(threadIdx.x));
}

__global__ void read_image(int* to, cudaTextureObject_t texture)
{
  const auto x                                = static_cast<float>(threadIdx.x);
  const auto y                                = static_cast<float>(blockIdx.x);
  to[(blockIdx.x * image_side) + threadIdx.x] = tex2D<int>(texture, x, y);
}

__global__ void produce_after_trigger(int* data)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  data[threadIdx.x] = 1;
}

__global__ void consume_after_wait(int* to, const int* from)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  to[threadIdx.x] = from[threadIdx.x];
}

cudaTextureObject_t new_texture(const cudaResourceDesc& resource)
{
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture{};
  check(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

bool linear_texture()
{
  const fixture f;
  cudaResourceDesc resource{};
  resource.resType                = cudaResourceTypeLinear;
  resource.res.linear.devPtr      = f.data;
  resource.res.linear.desc        = cudaCreateChannelDesc<int>();
  resource.res.linear.sizeInBytes = bytes;
  const auto texture              = new_texture(resource);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1);
  wait_for(f.second, f.first);
  read_line<<<1, count, 0, f.second>>>(f.result, texture);
  return device_holds(f.result, 1);
}

bool array_texture()
{
  constexpr std::size_t row = image_side * sizeof(int);
  const fixture f;
  const int* const ones = pinned_ints(1);
  const auto format     = cudaCreateChannelDesc<int>();
  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeArray;
  check(cudaMallocArray(&resource.res.array.array, &format, image_side, image_side));
  const auto texture = new_texture(resource);
  check(cudaMemcpy2DToArrayAsync(
    resource.res.array.array, 0, 0, ones, row, row, image_side, cudaMemcpyHostToDevice, f.first));
  wait_for(f.second, f.first);
  read_image<<<image_side, image_side, 0, f.second>>>(f.result, texture);
  return device_holds(f.result, 1);
}

bool dependent_launch()
{
  cudaFuncAttributes kernel{};
  check(cudaFuncGetAttributes(&kernel, consume_after_wait));
  if (kernel.ptxVersion < 90)
  {
    skip("programmatic dependent launch needs sm_90");
  }
  const fixture f;
  cudaLaunchAttribute overlap{};
  overlap.id                                         = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t launch{dim3{1}, dim3{count}, 0, f.first, &overlap, 1};
  produce_after_trigger<<<1, count, 0, f.first>>>(f.data);
  check(cudaLaunchKernelEx(&launch, consume_after_wait, f.result, f.data));
  return device_holds(f.result, 1);
}
} // namespace

std::vector<program> kernel_programs()
{
  return {
    {"linear_texture", linear_texture},
    {"array_texture", array_texture},
    {"dependent_launch", dependent_launch},
  };
}
} // namespace corpus
