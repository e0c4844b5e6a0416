// Two streams and their events, with no kernel and no nvcc: a host thread stands in for
// the work.

#include <cuda/stream>

#include <cuda_events/host_event.h>
#include <cuda_events/sync.h>

#include <thread>

#include "example.h"

namespace
{
void hand_over()
{
  const cuda::stream producer{cuda::devices[0]};
  const cuda::stream consumer{cuda::devices[0]};
  cuda_events::host_event work;

  // [order]
  const cuda::timed_event start{producer};
  cuda_events::wait(producer, work); // Where a kernel would be launched.
  const cuda::event produced{producer};

  consumer.wait(produced);
  const cuda::timed_event end{consumer};
  // [/order]
  example::require(!end.is_done(), "the consumer did not wait");
  std::cout << "the consumer waits for the producer\n";

  start.sync();
  std::this_thread::sleep_for(std::chrono::milliseconds{2});
  work.signal();
  end.sync();
  example::require(produced.is_done(), "the consumer finished first");
  std::cout << "the producer was held for 2 ms, and the consumer went on after "
            << (end - start).count() / 1000 << " us\n";
}

void own_and_borrow()
{
  // [ownership]
  cuda::event kept{cuda::no_init}; // Empty, and no driver call.
  kept = cuda::event{cuda::devices[0]}; // Not yet recorded.

  cudaEvent_t raw           = kept.release(); // For a C library to own for a while.
  const cuda::event adopted = cuda::event::from_native_handle(raw);
  const cuda::event_ref view{raw};
  // [/ownership]
  example::require(!kept && view == adopted && view.is_done(), "the event was lost");
}

void report_an_error()
{
  // [error]
  try
  {
    const cuda::stream stream{cuda::device_ref{99}};
  }
  catch (const cuda::cuda_error& error)
  {
    std::cout << "an error names its cause: " << error.what() << '\n';
  }
  // [/error]
}
} // namespace

int main()
{
  return example::run([] {
    hand_over();
    own_and_borrow();
    report_an_error();
  });
}
