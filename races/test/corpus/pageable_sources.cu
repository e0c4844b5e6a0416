// The pageable source of a batched copy that reads in stream order. Unlike cudaMemcpyAsync, that call need not have
// read its source when it returns. All pairs share the line of the copy.

#include <algorithm>
#include <cstdlib>

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
void upload(void* to, const void* from, std::size_t size, cudaStream_t stream, cudaMemcpySrcAccessOrder order)
{
  std::size_t start = 0;
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = order;
  check(cudaMemcpyBatchAsync(&to, &from, &size, 1, &attributes, &start, 1, stream)); // race: pageable_source
}

constexpr auto in_stream_order = cudaMemcpySrcAccessOrderStream;

bool large_changed(bool mended)
{
  constexpr int size = 1 << 20;
  const auto stream  = new_stream();
  int* const data    = device_ints(0, size);
  std::vector<int> source(size, 1);
  volatile int* const view = source.data();
  upload(data, source.data(), size * sizeof(int), stream, in_stream_order);
  synchronize_if(mended, stream);
  view[size / 2] = 2; // race: large_changed
  return device_holds(data, 1, size);
}

//! No whole page can be protected, so the checker cannot know the host's line.
bool small_changed(bool mended)
{
  constexpr int size = 16;
  const fixture f;
  std::vector<int> source(size, 1);
  volatile int* const view = source.data();
  upload(f.data, source.data(), size * sizeof(int), f.first, in_stream_order);
  synchronize_if(mended, f.first);
  view[size / 2] = 2;
  return device_holds(f.data, 1, size);
}

//! The twin does not wait either, but has the source read during the call.
bool wrong_order(bool mended)
{
  const auto stream = new_stream();
  int* const data   = device_ints(0, large_count);
  std::vector<int> source(large_count, 1);
  volatile int* const view = source.data();
  upload(data, source.data(), large_bytes, stream, mended ? cudaMemcpySrcAccessOrderDuringApiCall : in_stream_order);
  view[middle] = 2; // race: wrong_order
  return device_holds(data, 1, large_count);
}

bool large_freed(bool mended)
{
  keep_heap_memory();
  const auto stream  = new_stream();
  int* const data    = device_ints(0, large_count);
  auto* const source = static_cast<int*>(std::malloc(large_bytes));
  check(source == nullptr);
  std::fill_n(source, large_count, 1);
  upload(data, source, large_bytes, stream, in_stream_order);
  synchronize_if(mended, stream);
  std::free(source); // race: large_freed
  return device_holds(data, 1, large_count);
}

bool small_deleted(bool mended)
{
  constexpr int size = 64;
  keep_heap_memory();
  const fixture f;
  auto* const source = new int[size];
  std::fill_n(source, size, 1);
  upload(f.data, source, size * sizeof(int), f.first, in_stream_order);
  synchronize_if(mended, f.first);
  delete[] source; // race: small_deleted
  return device_holds(f.data, 1, size);
}
} // namespace

std::vector<pair> pageable_source_pairs()
{
  return {
    {"pageable_source-large_changed", large_changed, hazard::write_after_read},
    {"pageable_source-small_changed", small_changed, hazard::write_after_read},
    {"pageable_source-wrong_order", wrong_order, hazard::write_after_read},
    {"pageable_source-large_freed", large_freed, hazard::use_after_free},
    {"pageable_source-small_deleted", small_deleted, hazard::use_after_free},
  };
}
} // namespace corpus
