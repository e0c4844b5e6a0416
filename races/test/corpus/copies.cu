// Races of copies and memsets. The twins of the shaped ones share a buffer without any wait.

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
// An ordinary buffer as a matrix, and as a volume of the same width.
constexpr std::size_t columns    = 128;
constexpr std::size_t rows       = count / columns;
constexpr std::size_t pitch      = columns * sizeof(int);
constexpr std::size_t slices     = 2;
constexpr std::size_t slice_rows = rows / slices;

constexpr auto on_device = cudaMemcpyDeviceToDevice;

//! A copy of the rows from begin to end of every slice.
cudaMemcpy3DParms rows_of_slices(int* to, int* from, std::size_t begin, std::size_t end)
{
  cudaMemcpy3DParms box{};
  box.dstPtr = make_cudaPitchedPtr(to, pitch, pitch, slice_rows);
  box.srcPtr = make_cudaPitchedPtr(from, pitch, pitch, slice_rows);
  box.dstPos = make_cudaPos(0, begin, 0);
  box.srcPos = box.dstPos;
  box.extent = make_cudaExtent(pitch, end - begin, slices);
  box.kind   = on_device;
  return box;
}

bool upload_then_kernel(bool mended)
{
  const fixture f;
  const int* const host = pinned_ints(1);
  check(cudaMemcpyAsync(f.data, host, bytes, cudaMemcpyHostToDevice, f.first)); // race: upload_then_kernel
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: upload_then_kernel
  return device_holds(f.result, 1);
}

bool kernel_then_download(bool mended)
{
  const fixture f;
  int* const host = pinned_ints(0);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: kernel_then_download
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  check(cudaMemcpyAsync(host, f.data, bytes, cudaMemcpyDeviceToHost, f.second)); // race: kernel_then_download
  check(cudaDeviceSynchronize());
  return host_holds(host, 1);
}

bool copy_then_memset(bool mended)
{
  const fixture f;
  check(cudaMemcpyAsync(f.result, f.data, bytes, on_device, f.first)); // race: copy_then_memset
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  check(cudaMemsetAsync(f.data, 0xff, bytes, f.second)); // race: copy_then_memset
  return device_holds(f.result, 0) && device_holds(f.data, -1);
}

//! The shared bytes are pinned host memory.
bool staging_buffer(bool mended)
{
  const fixture f;
  const int* const source = device_ints(1);
  int* const host         = pinned_ints(0);
  check(cudaMemcpyAsync(host, source, bytes, cudaMemcpyDeviceToHost, f.first)); // race: staging_buffer
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  check(cudaMemcpyAsync(f.result, host, bytes, cudaMemcpyHostToDevice, f.second)); // race: staging_buffer
  return device_holds(f.result, 1);
}

bool columns_2d(bool mended)
{
  const fixture f;
  const int* const ones  = device_ints(1);
  int* const right       = f.data + (columns / 2);
  const std::size_t half = pitch / 2;
  const std::size_t left = mended ? half : half + sizeof(int);
  check(cudaMemcpy2DAsync(f.data, pitch, ones, pitch, left, rows, on_device, f.first)); // race: columns_2d
  check(cudaMemcpy2DAsync(right, pitch, ones, pitch, half, rows, on_device, f.second)); // race: columns_2d
  return device_holds(f.data, 1);
}

bool memset_2d(bool mended)
{
  const fixture f;
  int* const right       = f.data + (columns / 2);
  const std::size_t half = pitch / 2;
  check(cudaMemset2DAsync(f.data, pitch, 0xff, mended ? half : half + 1, rows, f.first)); // race: memset_2d
  check(cudaMemset2DAsync(right, pitch, 0xff, half, rows, f.second)); // race: memset_2d
  return device_holds(f.data, -1);
}

bool slices_3d(bool mended)
{
  const fixture f;
  int* const ones  = device_ints(1);
  const auto upper = rows_of_slices(f.data, ones, 0, mended ? 2 : 3);
  const auto lower = rows_of_slices(f.data, ones, 2, slice_rows);
  check(cudaMemcpy3DAsync(&upper, f.first)); // race: slices_3d
  check(cudaMemcpy3DAsync(&lower, f.second)); // race: slices_3d
  return device_holds(f.data, 1);
}

//! The batch writes the first and the third quarter. The kernel writes the second, or also one int of the third.
bool batched_copy(bool mended)
{
  const fixture f;
  constexpr std::ptrdiff_t quarter = count / 4;
  const int* const ones            = device_ints(1);
  void* const to[]                 = {f.data, f.data + (2 * quarter)};
  const void* const from[]         = {ones, ones};
  const std::size_t sizes[]        = {bytes / 4, bytes / 4};
  std::size_t start                = 0;
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  check(cudaMemcpyBatchAsync(to, from, sizes, 2, &attributes, &start, 1, f.first)); // race: batched_copy
  fill<<<blocks, threads, 0, f.second>>>(f.data + quarter, 1, mended ? quarter : quarter + 1); // race: batched_copy
  return device_holds(f.data, 1, 3 * quarter);
}
} // namespace

std::vector<pair> copy_pairs()
{
  return {
    {"upload_then_kernel", upload_then_kernel, hazard::read_after_write},
    {"kernel_then_download", kernel_then_download, hazard::read_after_write},
    {"copy_then_memset", copy_then_memset, hazard::write_after_read},
    {"staging_buffer", staging_buffer, hazard::read_after_write},
    {"columns_2d", columns_2d, hazard::write_after_write},
    {"memset_2d", memset_2d, hazard::write_after_write},
    {"slices_3d", slices_3d, hazard::write_after_write},
    {"batched_copy", batched_copy, hazard::write_after_write},
  };
}
} // namespace corpus
