// Memory that is used outside its lifetime: the driver's stream-ordered memory, and a caching allocator's blocks.

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
//! Hands out the blocks of one allocation, the last released first. The driver sees none of it.
class block_cache
{
public:
  block_cache()
  {
    int* const arena = device_ints(1, 2 * count);
    free_list_       = {arena, arena + count};
  }

  [[nodiscard]] int* allocate()
  {
    int* const block = free_list_.back();
    free_list_.pop_back();
    return block;
  }

  void release(int* block)
  {
    free_list_.push_back(block);
  }

private:
  std::vector<int*> free_list_;
};

bool use_before_allocation(bool mended)
{
  const fixture f;
  int* data = nullptr;
  check(cudaMallocAsync(&data, bytes, f.first)); // race: use_before_allocation
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  fill<<<blocks, threads, 0, f.second>>>(data, 1); // race: use_before_allocation
  return device_holds(data, 1);
}

//! The use is issued after the free.
bool use_after_free(bool mended)
{
  const fixture f;
  int* const data = pooled_ones(f.first);
  if (!mended)
  {
    check(cudaFreeAsync(data, f.first)); // race: use_after_free
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, data); // race: use_after_free
  if (mended)
  {
    check(cudaFreeAsync(data, f.second));
  }
  return device_holds(f.result, 1);
}

//! The free does not wait for a use on another stream. The twin goes on to let the pool reuse the memory on a third.
bool free_during_use(bool mended)
{
  const fixture f;
  const auto third = new_stream();
  int* const data  = pooled_ones(f.first);
  copy<<<blocks, threads, 0, f.second>>>(f.result, data); // race: free_during_use
  if (mended)
  {
    wait_for(f.first, f.second);
  }
  check(cudaFreeAsync(data, f.first)); // race: free_during_use
  if (mended)
  {
    int* reused = nullptr;
    check(cudaMallocAsync(&reused, bytes, third));
    fill<<<blocks, threads, 0, third>>>(reused, 2);
    check(cudaFreeAsync(reused, third));
  }
  return device_holds(f.result, 1);
}

//! A block is released while a stream still reads it. The twin keeps it until then, and is handed another.
bool caching_allocator(bool mended)
{
  const fixture f;
  block_cache cache;
  int* const input = cache.allocate();
  copy<<<blocks, threads, 0, f.second>>>(f.result, input); // race: caching_allocator
  if (!mended)
  {
    cache.release(input);
  }
  int* const next = cache.allocate();
  fill<<<blocks, threads, 0, f.first>>>(next, 2); // race: caching_allocator
  return device_holds(f.result, 1) && device_holds(next, 2);
}
} // namespace

std::vector<pair> allocator_pairs()
{
  return {
    {"use_before_allocation", use_before_allocation, hazard::use_before_allocation},
    {"use_after_free", use_after_free, hazard::use_after_free},
    {"free_during_use", free_during_use, hazard::use_after_free},
    {"caching_allocator", caching_allocator, hazard::write_after_read},
  };
}
} // namespace corpus
