// Turns an event into a std::future, and withdraws a callback.

#include <cuda_events/host_event.h>
#include <cuda_events/on_done.h>
#include <cuda_events/pool.h>

#include <future>

#include "example.h"

namespace events = cuda_events;

// [future]
std::future<void> future_of(events::event_pool& pool, cuda::stream_ref stream)
{
  std::promise<void> promise;
  std::future<void> future = promise.get_future();
  events::on_done(
    pool.record(stream),
    [promise = std::move(promise)](const std::exception_ptr& error) mutable {
      error ? promise.set_exception(error) : promise.set_value();
    });
  return future;
}
// [/future]

int main()
{
  return example::run([] {
    const cuda::stream stream{cuda::device_ref{0}};
    events::event_pool pool;
    future_of(pool, stream).get();
    std::cout << "the stream has caught up\n";

    // [cancel]
    const events::host_event request;
    const events::pending_callback reply =
      events::on_done(request, [](const std::exception_ptr& /*error*/) {
        std::cout << "replying\n";
      });
    const bool in_time = reply.cancel(); // Either way, `request` may now be destroyed.
    // [/cancel]
    example::require(in_time, "the callback ran before its event");
  });
}
