// Reads by Hopper's tensor memory accelerator. Each twin writes next to what is read, without any wait.

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
// An ordinary buffer as a square, and the box of it that is loaded.
constexpr int side       = 32;
constexpr int box_left   = 8;
constexpr int box_top    = 4;
constexpr int box_width  = 16;
constexpr int box_height = 8;
constexpr int box_ints   = box_width * box_height;

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
__device__ unsigned shared_address(const void* pointer)
{
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

//! One thread calls start(destination, barrier) to load box_ints ints. Then each thread stores one of them.
template <class Start>
__device__ void load_and_store(int* to, Start start)
{
  __shared__ __align__(128) int staged[box_ints];
  __shared__ std::uint64_t barrier_word;
  const unsigned barrier = shared_address(&barrier_word);
  if (threadIdx.x == 0)
  {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" : : "r"(barrier) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(barrier), "n"(box_ints * 4)
                 : "memory");
    start(shared_address(staged), barrier);
  }
  __syncthreads();
  for (unsigned done = 0; done == 0;)
  {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done)
                 : "r"(barrier)
                 : "memory");
  }
  to[threadIdx.x] = staged[threadIdx.x];
}
#endif

__global__ void load_box([[maybe_unused]] int* to, [[maybe_unused]] const __grid_constant__ CUtensorMap map)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  load_and_store(to, [&](unsigned destination, unsigned barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];"
                 :
                 : "r"(destination), "l"(&map), "r"(box_left), "r"(box_top), "r"(barrier)
                 : "memory");
  });
#endif
}

__global__ void load_range([[maybe_unused]] int* to, [[maybe_unused]] const int* from)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  load_and_store(to, [&](unsigned destination, unsigned barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 :
                 : "r"(destination), "l"(__cvta_generic_to_global(from)), "n"(box_ints * 4), "r"(barrier)
                 : "memory");
  });
#endif
}

void require_hopper()
{
  cudaFuncAttributes kernel{};
  if (gpu_generation() != 9 || cudaFuncGetAttributes(&kernel, load_box) != cudaSuccess || kernel.ptxVersion < 90)
  {
    skip("this pair needs sm_90");
  }
}

CUtensorMap map_of(int* square)
{
  const cuuint64_t extents[] = {side, side};
  const cuuint64_t strides[] = {side * sizeof(int)};
  const cuuint32_t box[]     = {box_width, box_height};
  const cuuint32_t steps[]   = {1, 1};
  CUtensorMap map{};
  check(DRIVER(cuTensorMapEncodeTiled)(&map,
                                       CU_TENSOR_MAP_DATA_TYPE_INT32,
                                       2,
                                       square,
                                       extents,
                                       strides,
                                       box,
                                       steps,
                                       CU_TENSOR_MAP_INTERLEAVE_NONE,
                                       CU_TENSOR_MAP_SWIZZLE_NONE,
                                       CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                       CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

//! The twin writes all that lies between two rows of the box. The racy variant writes one int more.
bool tensor_map_box(bool mended)
{
  require_hopper();
  const fixture f;
  int* const square    = device_ints(1);
  const auto map       = map_of(square);
  constexpr int offset = (box_top * side) + box_left + box_width;
  constexpr int gap    = side - box_width;
  fill<<<1, threads, 0, f.first>>>(square + offset, 2, mended ? gap : gap + 1); // race: tensor_map_box
  load_box<<<1, box_ints, 0, f.second>>>(f.result, map); // race: tensor_map_box
  return device_holds(f.result, 1, box_ints);
}

bool bulk_load(bool mended)
{
  require_hopper();
  const fixture f;
  int* const source = device_ints(1);
  fill<<<1, 1, 0, f.first>>>(source + (mended ? box_ints : box_ints - 1), 2, 1); // race: bulk_load
  load_range<<<1, box_ints, 0, f.second>>>(f.result, source); // race: bulk_load
  return device_holds(f.result, 1, box_ints);
}
} // namespace

std::vector<pair> bulk_copy_pairs()
{
  return {
    {"tensor_map_box", tensor_map_box, hazard::read_after_write},
    {"bulk_load", bulk_load, hazard::read_after_write},
  };
}
} // namespace corpus
