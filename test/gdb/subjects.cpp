// Values for check.py to print. Each name that starts with `is_` holds what the library itself says of one.
#include <cuda/stream>
#include <cuda_events/basic_event.h>
#include <cuda_events/basic_event_ref.h>
#include <cuda_events/host_event.h>
#include <cuda_events/measure.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>
#include <cuda_events/trace_entry.h>

namespace events = cuda_events;
using events::flags;

[[gnu::noinline]] void look()
{
  asm volatile("");
}

#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"

int main()
{
  constexpr cuda::device_ref device{0};
  const cuda::stream stream{device};
  const cuda::stream no_stream{cuda::no_init};
  const cuda::stream_ref null_stream{cudaStream_t{}};
  const cuda::stream_ref legacy{cudaStreamLegacy};
  const cuda::stream_ref per_thread{cudaStreamPerThread};
  auto* const is_stream = stream.get();

  const cuda::event event{stream};
  const cuda::event& reference = event;
  const cuda::event_ref view   = event;
  const cuda::timed_event timed{stream};
  const cuda::event no_event{cuda::no_init};
  auto* const is_event = event.get();
  auto* const is_timed = timed.get();

  using alias = events::basic_event<flags::timing | flags::blocking_sync>;
  const alias typed{stream};
  const events::basic_event<> fresh{device};
  const events::basic_event<> no_typed{cuda::no_init};
  const events::basic_event<flags::dynamic> dynamic{stream, flags::interprocess};
  const events::basic_event_ref<flags::timing> typed_view    = typed;
  const events::basic_event_ref<flags::dynamic> dynamic_view = typed;
  auto* const is_typed                                       = typed.get();
  auto* const is_dynamic                                     = dynamic.get();

  events::event_pool pool;
  const auto lease = pool.record<flags::timing>(stream);
  const events::event_lease<> no_lease{cuda::no_init};
  auto* const is_lease = lease.get();

  events::measure_options options;
  options.max_samples              = 3;
  const auto nothing               = [](cudaStream_t) {};
  const events::comparison versus  = events::compare(stream, nothing, nothing, options);
  options.name                     = "a name too long to be stored in place";
  const events::measurement result = events::measure(stream, nothing, options);
  const auto is_median             = result.median().count();
  const auto is_min                = result.min().count();
  const auto is_max                = result.max().count();
  const double is_speedup          = versus.speedup();
  const double is_low              = versus.speedup_interval().low;
  const double is_high             = versus.speedup_interval().high;

  events::host_event spent;
  events::host_event signalled = std::move(spent);
  signalled.signal();
  const events::polled_event reached{stream};
  reached.sync();
  const events::host_event closed;
  events::wait(stream, closed);
  const events::polled_event held{stream};
  const events::polled_event no_polled{cuda::no_init};

  events::wait_entry fence{0x0200'0002};
  fence.fence                     = true;
  events::wait_entry global_fence = fence;
  global_fence.device             = 0x0100'0000;
  fence.label                     = "swap";
  fence.end += std::chrono::microseconds{5};
  const events::wait_entry plain_wait{-1, nullptr, 0, 7};

  look();
  return 0;
}
