// The checker's own kernels. Most move finished launches' leaves from the table to the host, and free them.

#include "table.h"

namespace
{

using namespace races::device;

constexpr unsigned whole_warp = ~0U;
constexpr unsigned warp_size  = 32;

// The number of a place that is free, or `limit` if there is none. The whole warp gets the same.
__device__ std::uint32_t reserve(std::uint32_t& used, std::uint32_t limit, unsigned lane)
{
  return min(__shfl_sync(whole_warp, lane == 0 ? atomicAdd(&used, 1) : 0, 0), limit);
}

// Returns false if the host has no room for it.
__device__ bool send(table& marks, exchange& host, std::uint64_t key, const leaf& bits, unsigned lane)
{
  std::uint32_t count = 0;
  std::uint32_t begin = leaf_bits;
  std::uint32_t end   = 0;
#pragma unroll 8
  for (unsigned index = lane; index < leaf_words; index += warp_size)
  {
    const std::uint32_t word = __ldcg(&bits.words[index]);
    count += __popc(word);
    begin = word != 0 ? min(begin, (32 * index) + __ffs(static_cast<int>(word)) - 1) : begin;
    end   = word != 0 ? (32 * index) + 32 - __clz(static_cast<int>(word)) : end;
  }
  for (int distance = warp_size / 2; distance > 0; distance /= 2)
  {
    count += __shfl_xor_sync(whole_warp, count, distance);
    begin = min(begin, __shfl_xor_sync(whole_warp, begin, distance));
    end   = max(end, __shfl_xor_sync(whole_warp, end, distance));
  }
  if (count == 0)
  {
    return true;
  }
  if (count != end - begin)
  {
    begin = reserve(marks.copies_used, exchange::most_copies, lane);
    end   = 0;
    if (begin == exchange::most_copies)
    {
      return false;
    }
    for (unsigned index = lane; index < leaf_words; index += warp_size)
    {
      host.copies[begin].words[index] = __ldcg(&bits.words[index]);
    }
  }
  const std::uint32_t record = reserve(marks.records_used, exchange::most_records, lane);
  if (record < exchange::most_records && lane == 0)
  {
    host.records[record] = {key, begin, end};
  }
  return record < exchange::most_records;
}

// Null if there is none. A place that has become free may lie before it, so that ends no search.
__device__ leaf* find_leaf(table& marks, std::uint64_t key)
{
  std::uint32_t hash = hash_of(key);
  for (int probe = 0; probe < most_probes; ++probe, hash = next_hash(hash))
  {
    if (const std::uint32_t index = __umulhi(hash, marks.leaf_count); __ldcg(marks.keys() + index) == key)
    {
      return marks.leaves() + index;
    }
  }
  return nullptr;
}

// Moves the whole sectors in a leaf's addresses into that leaf, in which each of them is one word.
__device__ void add_sectors(table& marks, std::uint64_t key, leaf& bytes, unsigned lane)
{
  const std::uint64_t first = first_bit_of(key) >> sector_shift;
  leaf* const whole         = find_leaf(marks, make_key(slot_of(key), layer_of(key) + sectors, first >> leaf_shift));
  if (whole == nullptr)
  {
    return;
  }
  const std::uint32_t taken = atomicExch(&whole->words[(first % leaf_bits / 32) + lane], 0);
  for (unsigned row = 0; row < warp_size; ++row)
  {
    if (((__shfl_sync(whole_warp, taken, static_cast<int>(row)) >> lane) & 1U) != 0)
    {
      bytes.words[(row * warp_size) + lane] = ~0U;
    }
  }
}

// Each thread has a key. Its warp calls `visit(key, index, lane)` for those of finished launches, until that is false.
template <class Visit>
__device__ void for_each_finished(table& marks, std::uint32_t round, Visit visit)
{
  const unsigned lane = threadIdx.x % warp_size;
  const unsigned own  = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (own >= marks.leaf_count)
  {
    return;
  }
  const std::uint64_t own_key = __ldcg(marks.keys() + own);
  const bool finished         = own_key != 0 && marks.finished_in_round[slot_of(own_key)] == round;
  for (unsigned todo = __ballot_sync(whole_warp, finished); todo != 0; todo &= todo - 1)
  {
    const int next = __ffs(static_cast<int>(todo)) - 1;
    if (!visit(__shfl_sync(whole_warp, own_key, next), own - lane + next, lane))
    {
      return;
    }
  }
}

__device__ std::uint64_t nanoseconds()
{
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

} // namespace

extern "C" __global__ void races_begin_round(table* marks, exchange* host, std::uint32_t launches, std::uint32_t round)
{
  const unsigned index = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (index == 0)
  {
    marks->records_used = 0;
    marks->copies_used  = 0;
  }
  if (index < launches)
  {
    const std::uint32_t slot       = host->slots[index];
    marks->finished_in_round[slot] = round;
    host->status[index]            = marks->status[slot];
    marks->status[slot]            = {};
  }
}

// A kernel whose accesses are not all aligned leaves a pattern in two layers, though it may touch every byte. Joined,
// such leaves are one run, which costs the host far less.
extern "C" __global__ void races_join_layers(table* marks, std::uint32_t round)
{
  for_each_finished(*marks, round, [&](std::uint64_t key, unsigned index, unsigned lane) {
    if (layer_of(key) < sectors)
    {
      add_sectors(*marks, key, marks->leaves()[index], lane);
    }
    return true;
  });
}

extern "C" __global__ void races_read_back(table* marks, exchange* host, std::uint32_t round)
{
  for_each_finished(*marks, round, [&](std::uint64_t key, unsigned index, unsigned lane) {
    leaf& bits = marks->leaves()[index];
    if (layer_of(key) != known_boxes && !send(*marks, *host, key, bits, lane))
    {
      host->leaves_left = true;
      return false;
    }
    for (unsigned word = lane; word < leaf_words; word += warp_size)
    {
      bits.words[word] = 0;
    }
    __threadfence();
    __syncwarp();
    if (lane == 0)
    {
      marks->keys()[index] = 0;
    }
    return true;
  });
}

// It goes before a dependent launch, lets that begin, and runs until it is idle. Whatever that kernel does meanwhile,
// it does without having waited.
extern "C" __global__ void races_linger(table* marks, exchange* host, std::uint32_t slot)
{
  constexpr std::uint64_t idle     = 100'000;
  constexpr std::uint64_t longest  = 100'000'000;
  volatile launch_status& status   = marks->status[slot];
  volatile bool& is_active         = marks->status[slot + early_slots].is_lingering;
  const volatile bool& is_launched = host->is_launched[slot];
  status.is_lingering              = true;
  __threadfence();
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  const std::uint64_t start = nanoseconds();
  for (std::uint64_t active = start, now = start; now - active < idle && now - start < longest; now = nanoseconds())
  {
    if (!is_launched || is_active)
    {
      is_active = false;
      active    = nanoseconds();
    }
    __nanosleep(1000);
  }
  status.is_lingering = false;
}
