// The host against a kernel that uses pinned or registered memory directly.

#include <algorithm>
#include <cstdlib>

#include <sys/mman.h>
#include <unistd.h>

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
int* device_pointer(int* registered)
{
  int* pointer = nullptr;
  check(cudaHostGetDevicePointer(&pointer, registered, 0));
  return pointer;
}

bool zero_copy_read_early(bool mended)
{
  constexpr int size             = 1 << 21;
  const auto stream              = new_stream();
  int* const host                = pinned_ints(0, size);
  const volatile int* const view = host;
  fill<<<1024, threads, 0, stream>>>(host, 1, size); // race: zero_copy_read_early
  synchronize_if(mended, stream);
  const int seen = view[size / 2]; // race: zero_copy_read_early
  check(cudaDeviceSynchronize());
  return seen == 1;
}

//! The kernel stores only one word, but it also loads one, so the word is a result and not a flag.
bool zero_copy_word(bool mended)
{
  const auto stream              = new_stream();
  const int* const loss          = device_ints(1, 1);
  int* const host                = pinned_ints(0, 1);
  const volatile int* const view = host;
  copy<<<1, 1, 0, stream>>>(host, loss, 1); // race: zero_copy_word
  synchronize_if(mended, stream);
  const int seen = *view; // race: zero_copy_word
  check(cudaDeviceSynchronize());
  return seen == 1;
}

bool zero_copy_input_changed(bool mended)
{
  constexpr int size = 16;
  const fixture f;
  int* const host          = pinned_ints(1, size);
  volatile int* const view = host;
  copy<<<1, size, 0, f.first>>>(f.result, host, size); // race: zero_copy_input_changed
  synchronize_if(mended, f.first);
  view[size / 2] = 2; // race: zero_copy_input_changed
  return device_holds(f.result, 1, size);
}

//! The host prepares the next launch's input while the graph may still read it.
bool zero_copy_graph_input(bool mended)
{
  const fixture f;
  int* const host          = pinned_ints(1);
  volatile int* const view = host;
  begin_capture(f.first);
  copy<<<blocks, threads, 0, f.first>>>(f.result, host); // race: zero_copy_graph_input
  check(cudaGraphLaunch(instantiate(end_capture(f.first)), f.first));
  synchronize_if(mended, f.first);
  view[0] = 2; // race: zero_copy_graph_input
  return device_holds(f.result, 1);
}

bool registered_overwritten(bool mended)
{
  const auto stream        = new_stream();
  int* const host          = registered_ones();
  int* const data          = device_pointer(host);
  volatile int* const view = host;
  fill<<<blocks, threads, 0, stream>>>(data, 2, large_count); // race: registered_overwritten
  synchronize_if(mended, stream);
  view[middle] = 3; // race: registered_overwritten
  check(cudaDeviceSynchronize());
  return view[0] == 2 && view[middle] == 3;
}

//! The kernel only reads the freed memory, so the heap stays intact. The result is pinned, because a download to the
//! heap could land in the range that is still registered.
bool registered_freed(bool mended)
{
  keep_heap_memory();
  const auto stream = new_stream();
  int* const result = pinned_ints(0, large_count);
  auto* const host  = static_cast<int*>(std::aligned_alloc(getpagesize(), large_bytes));
  check(host == nullptr);
  std::fill_n(host, large_count, 1);
  check(cudaHostRegister(host, large_bytes, cudaHostRegisterMapped));
  const int* const input = device_pointer(host);
  copy<<<blocks, threads, 0, stream>>>(result, input, large_count); // race: registered_freed
  if (mended)
  {
    check(cudaStreamSynchronize(stream));
    check(cudaHostUnregister(host));
  }
  std::free(host); // race: registered_freed
  check(cudaStreamSynchronize(stream));
  return host_holds(result, 1, large_count);
}

//! The racy variant is safe to run because the driver keeps registered pages alive after they are unmapped.
bool registered_unmapped(bool mended)
{
  const auto stream      = new_stream();
  int* const result      = pinned_ints(0, large_count);
  int* const host        = registered_ones();
  const int* const input = device_pointer(host);
  copy<<<blocks, threads, 0, stream>>>(result, input, large_count); // race: registered_unmapped
  if (mended)
  {
    check(cudaStreamSynchronize(stream));
    check(cudaHostUnregister(host));
  }
  check(munmap(host, large_bytes)); // race: registered_unmapped
  check(cudaStreamSynchronize(stream));
  return host_holds(result, 1, large_count);
}
} // namespace

std::vector<pair> zero_copy_pairs()
{
  return {
    {"zero_copy_read_early", zero_copy_read_early, hazard::read_after_write},
    {"zero_copy_word", zero_copy_word, hazard::read_after_write},
    {"zero_copy_input_changed", zero_copy_input_changed, hazard::write_after_read},
    {"zero_copy_graph_input", zero_copy_graph_input, hazard::write_after_read},
    {"registered_overwritten", registered_overwritten, hazard::write_after_write},
    {"registered_freed", registered_freed, hazard::use_after_free},
    {"registered_unmapped", registered_unmapped, hazard::use_after_free},
  };
}
} // namespace corpus
