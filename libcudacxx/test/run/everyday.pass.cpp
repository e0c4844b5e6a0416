// The everyday functions give the right answers while a stream is still busy.
//
// REQUIRES: our-core
// RUN: %{cxx} %s -o %t %{libraries}
// RUN: %{run} %t

#include "../support/everyday.h"
#include "../support/require.h"

#include <atomic>
#include <chrono>
#include <thread>

namespace
{
void launch(cuda::stream_ref stream, cudaHostFn_t work, void* argument)
{
  cuda_events::detail::driver_call<cudaStream_t, cudaHostFn_t, void*> launch_host_function{"cuLaunchHostFunc"};
  require(launch_host_function(stream.get(), work, argument).status == cudaSuccess, "a host function launches");
}

void wait_until_open(void* gate)
{
  while (!static_cast<std::atomic<bool>*>(gate)->load())
  {
    std::this_thread::yield();
  }
}

void take_20_ms(void* /*unused*/)
{
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
}
} // namespace

int main()
{
  const cuda::stream stream{cuda::device_ref{0}};
  const cuda::event event{cuda::device_ref{0}};

  std::atomic<bool> gate{false};
  launch(stream, wait_until_open, &gate);
  record_raw(event.get(), stream);
  require(!event.is_done(), "a wrapped handle is recorded behind the stream's work");
#if CUDART_VERSION >= 12060
  const auto pending = event_if_busy(stream);
  require(pending && !pending->is_done(), "a busy stream gives a pending event");
#endif

  gate = true;
  stream.sync();
  require(event.is_done(), "the event completes with the work");
#if CUDART_VERSION >= 12060
  require(!event_if_busy(stream), "an idle stream gives no event");
#endif

  const auto elapsed = time_of(stream, [&] { launch(stream, take_20_ms, nullptr); });
  require(elapsed >= cuda::std::chrono::milliseconds{19}, "end - start waits for the work between them");
}
