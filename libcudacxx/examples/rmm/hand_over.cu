// An RMM buffer that is made on one stream and used on another, ordered by pooled events.

#include <cuda/stream>

#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <thrust/fill.h>
#include <thrust/reduce.h>

#include <rmm/cuda_stream.hpp>
#include <rmm/device_buffer.hpp>
#include <rmm/exec_policy.hpp>
#include <rmm/mr/device/cuda_async_memory_resource.hpp>

#include "example.h"

namespace events = cuda_events;

constexpr std::size_t count =
  std::size_t{1} << 26; // So many that a consumer which did not wait would see too few.

// [rmm]
long long sum_of_copies(int value,
                        events::event_pool& pool,
                        rmm::cuda_stream_view producer,
                        rmm::cuda_stream_view consumer)
{
  rmm::device_buffer buffer{count * sizeof(int), producer};
  auto* const values = static_cast<int*>(buffer.data());
  thrust::fill_n(rmm::exec_policy_nosync(producer), values, count, value);

  events::wait(consumer, pool.record(producer)); // For the allocation and the fill.
  buffer.set_stream(consumer); // So that RMM frees it after its last use.

  return thrust::reduce(rmm::exec_policy_nosync(consumer), values, values + count, 0LL);
}
// [/rmm]

int main()
{
  return example::run([] {
    rmm::mr::cuda_async_memory_resource
      memory; // Stream-ordered, so nothing synchronises by accident.
    rmm::mr::set_current_device_resource(&memory);
    const rmm::cuda_stream producer{rmm::cuda_stream::flags::non_blocking};
    const cuda::stream consumer{
      cuda::device_ref{0}}; // Either library's stream suits the other.
    events::event_pool pool;
    for (int value = 1; value <= 20; ++value)
    {
      const long long sum = sum_of_copies(value, pool, producer, consumer);
      example::require(sum == static_cast<long long>(count) * value,
                       "the consumer read the buffer too early");
    }
    consumer.sync();
    rmm::mr::set_current_device_resource(nullptr);
    std::cout << "20 buffers changed streams, through " << pool.idle()
              << " pooled event\n";
  });
}
