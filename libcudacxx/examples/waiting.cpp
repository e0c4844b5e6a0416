// The ways to wait: pools, deadlines, the first of many, polling, and signals from the
// host.

#include <cuda/stream>

#include <cuda_events/basic_event.h>
#include <cuda_events/host_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <future>
#include <vector>

#include "example.h"

namespace
{
namespace events = cuda_events;
using namespace std::chrono_literals;
using example::require;

constexpr cuda::device_ref device{0};

void mixed_kinds(cuda::stream_ref first, cuda::stream_ref second, cuda::stream_ref waiter)
{
  // [waits]
  const cuda::event copied{device};
  const events::basic_event<> computed{device};
  events::record(first, copied, "copy"); // The label is for traces.
  events::record(second, computed);

  events::wait(waiter, copied, computed); // The stream waits.
  events::sync(copied, computed); // The host waits.
  // [/waits]
  require(copied.is_done() && computed.is_done(), "sync returned early");
}

void deadlines(cuda::stream_ref held, cuda::stream_ref idle)
{
  // [host]
  events::host_event input_ready;
  events::wait(held, input_ready); // Later work on the stream is held back...
  const cuda::event slow{held};
  // [/host]
  const cuda::event quick{idle};

  // [deadline]
  if (!events::sync_for(slow, 5ms))
  {
    std::cout << "still running after 5 ms\n";
  }
  const std::size_t first = events::sync_any({slow, quick}); // Or any range of events.
  // [/deadline]
  require(first == 1, "the held stream finished first");

  // [signal]
  input_ready.signal(); // ...until any thread says so.
  // [/signal]
  slow.sync();
}

void fork_and_join(cuda::stream_ref main, const std::vector<cuda::stream>& workers)
{
  // [pool]
  events::event_pool pool;
  pool.fork(main, workers); // The workers wait for what main holds now.
  // ...launch on the workers...
  pool.join(main, workers); // Main waits for what they hold now.

  const auto done = pool.record(main); // Goes back to the pool with `done`.
  done.sync();
  // [/pool]
  require(done.is_done(), "sync returned early");
}

void poll(cuda::stream_ref stream)
{
  // [polled]
  events::polled_event batch{device};
  batch.record(stream);
  for (long turns = 1; !batch.is_done(); ++turns)
  {
    // ...serve other requests...
    if (turns % 100000 == 0)
    {
      static_cast<void>(events::sync_for(batch, 0s)); // Throws if the work has failed.
    }
  }
  // [/polled]
}

// [custom]
struct future_event
{
  std::shared_future<void> future;

  [[nodiscard]] bool is_done() const
  {
    return future.wait_for(0s) == std::future_status::ready;
  }

  void sync() const
  {
    future.get();
  }
};
static_assert(events::is_event_v<future_event>);
// [/custom]
} // namespace

int main()
{
  return example::run([] {
    const cuda::stream main{device};
    std::vector<cuda::stream> workers;
    workers.emplace_back(device);
    workers.emplace_back(device);

    mixed_kinds(workers[0], workers[1], main);
    deadlines(workers[0], workers[1]);
    fork_and_join(main, workers);
    poll(main);
    events::sync(future_event{std::async(std::launch::async, [] {})}, cuda::event{main});
    std::cout << "every wait has ended\n";
  });
}
