// The kernels that move finished launches' leaves from the table to the host, and free them.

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

// One thread for each key.
extern "C" __global__ void races_read_back(table* marks, exchange* host, std::uint32_t round)
{
  const unsigned lane = threadIdx.x % warp_size;
  const unsigned own  = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (own >= marks->leaf_count)
  {
    return;
  }
  const std::uint64_t own_key = __ldcg(marks->keys() + own);
  const bool finished         = own_key != 0 && marks->finished_in_round[slot_of(own_key)] == round;
  for (unsigned todo = __ballot_sync(whole_warp, finished); todo != 0; todo &= todo - 1)
  {
    const int next          = __ffs(static_cast<int>(todo)) - 1;
    const std::uint64_t key = __shfl_sync(whole_warp, own_key, next);
    leaf& bits              = marks->leaves()[own - lane + next];
    if (layer_of(key) != known_boxes && !send(*marks, *host, key, bits, lane))
    {
      host->leaves_left = true;
      return;
    }
    for (unsigned index = lane; index < leaf_words; index += warp_size)
    {
      bits.words[index] = 0;
    }
    __threadfence();
    __syncwarp();
    if (lane == 0)
    {
      marks->keys()[own + next] = 0;
    }
  }
}
