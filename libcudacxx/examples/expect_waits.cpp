// Tests that a function orders its streams as it should, and that it never blocks the
// host.

#include <cuda_events/pool.h>
#include <cuda_events/trace.h>

#include "example.h"

namespace
{
namespace events = cuda_events;
using example::require;

void hand_over(cuda::stream_ref producer, cuda::stream_ref consumer)
{
  events::event_pool pool;
  pool.join(consumer, producer);
}

void test_hand_over()
{
  const cuda::stream producer{cuda::devices[0]};
  const cuda::stream consumer{cuda::devices[0]};

  // [listener]
  int host_waits = 0;
  const events::scoped_listener listener{[&](const events::wait_entry& wait) {
    std::cout << wait << '\n';
    host_waits += wait.on_host() ? 1 : 0;
  }};
  // [/listener]

  // [recorder]
  const events::recorder trace;
  hand_over(producer, consumer);

  const std::vector<events::trace_entry> entries = trace.entries();
  require(entries.size() == 2, "one record and one wait");
  const auto& record = std::get<events::record_entry>(entries[0]);
  const auto& wait   = std::get<events::wait_entry>(entries[1]);
  require(record.stream == producer.get(), "the producer records");
  require(wait.stream == consumer.get() && wait.event_id == record.event_id,
          "the consumer waits for that record");
  // [/recorder]
  require(host_waits == 0, "the host does not wait");
}
} // namespace

int main()
{
  return example::run(test_hand_over);
}
