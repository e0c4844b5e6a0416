// Calls without "Async" in their names. Some complete earlier work, and some only look as if they did.

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
bool plain_memset(bool mended)
{
  const fixture f;
  check(cudaMemset(f.data, 0xff, bytes)); // race: plain_memset
  if (mended)
  {
    check(cudaStreamSynchronize(cudaStreamLegacy));
  }
  copy<<<blocks, threads, 0, f.first>>>(f.result, f.data); // race: plain_memset
  return device_holds(f.result, -1);
}

//! A copy within the device completes nothing. The twin's copy to the host completes its stream.
bool plain_device_copy(bool mended)
{
  const fixture f;
  const int* const source = device_ints(1);
  check(cudaMemcpy(f.data, source, bytes, cudaMemcpyDeviceToDevice)); // race: plain_device_copy
  if (mended)
  {
    int sample = 0;
    check(cudaMemcpy(&sample, source, sizeof sample, cudaMemcpyDeviceToHost));
  }
  copy<<<blocks, threads, 0, f.first>>>(f.result, f.data); // race: plain_device_copy
  return device_holds(f.result, 1);
}

//! An upload from pageable memory returns once it is staged. One from pinned memory returns once it has ended.
bool pageable_upload(bool mended)
{
  const fixture f;
  const std::vector<int> pageable(count, 1);
  const int* const source = mended ? pinned_ints(1) : pageable.data();
  check(cudaMemcpy(f.data, source, bytes, cudaMemcpyHostToDevice)); // race: pageable_upload
  copy<<<blocks, threads, 0, f.first>>>(f.result, f.data); // race: pageable_upload
  return device_holds(f.result, 1);
}

//! An upload from pageable memory completes the work before it, which a memset does not.
bool work_before_upload(bool mended)
{
  const fixture f;
  const std::vector<int> zeros(large_count);
  int* const unrelated = device_ints(1, large_count);
  fill<<<blocks, threads>>>(f.data, 1); // race: work_before_upload
  if (mended)
  {
    check(cudaMemcpy(unrelated, zeros.data(), large_bytes, cudaMemcpyHostToDevice));
  }
  else
  {
    check(cudaMemset(unrelated, 0, large_bytes));
  }
  copy<<<blocks, threads, 0, f.first>>>(f.result, f.data); // race: work_before_upload
  return device_holds(f.result, 1);
}

//! A blocking download does not wait for a non-blocking stream.
bool plain_download(bool mended)
{
  const fixture f;
  const auto stream = new_stream(mended ? cudaStreamDefault : cudaStreamNonBlocking);
  std::vector<int> host(count);
  fill<<<blocks, threads, 0, stream>>>(f.data, 1); // race: plain_download
  check(cudaMemcpy(host.data(), f.data, bytes, cudaMemcpyDeviceToHost)); // race: plain_download
  check(cudaDeviceSynchronize());
  return host_holds(host.data(), 1);
}

//! cudaFree synchronises the device, unless the pointer is null.
bool free_of_null(bool mended)
{
  const fixture f;
  int* const scratch = device_ints(0);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: free_of_null
  check(cudaFree(mended ? scratch : nullptr));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: free_of_null
  return device_holds(f.result, 1);
}

//! Nor does cudaFree synchronise for stream-ordered memory.
bool free_of_pool_memory(bool mended)
{
  const fixture f;
  int* pooled = nullptr;
  check(cudaMallocAsync(&pooled, bytes, f.first));
  int* const scratch = device_ints(0);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: free_of_pool_memory
  check(cudaFree(mended ? scratch : pooled));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: free_of_pool_memory
  return device_holds(f.result, 1);
}

//! cudaFree synchronises only its own context.
bool free_in_other_context(bool mended)
{
  const fixture f;
  const auto primary       = current_context();
  int* const own_scratch   = device_ints(0);
  const auto other         = new_context();
  int* const other_scratch = device_ints(0);

  check(DRIVER(cuCtxSetCurrent)(primary));
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: free_in_other_context
  check(DRIVER(cuCtxSetCurrent)(mended ? primary : other));
  check(cudaFree(mended ? own_scratch : other_scratch));
  check(DRIVER(cuCtxSetCurrent)(primary));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: free_in_other_context
  return device_holds(f.result, 1);
}
} // namespace

std::vector<pair> blocking_call_pairs()
{
  return {
    {"plain_memset", plain_memset, hazard::read_after_write},
    {"plain_device_copy", plain_device_copy, hazard::read_after_write},
    {"pageable_upload", pageable_upload, hazard::read_after_write},
    {"work_before_upload", work_before_upload, hazard::read_after_write},
    {"plain_download", plain_download, hazard::read_after_write},
    {"free_of_null", free_of_null, hazard::read_after_write},
    {"free_of_pool_memory", free_of_pool_memory, hazard::read_after_write},
    {"free_in_other_context", free_in_other_context, hazard::read_after_write},
  };
}
} // namespace corpus
