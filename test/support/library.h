// support.h, and what most suites need of the library. It is not precompiled, since the library changes.
#pragma once

#include <support/support.h>

#include <cuda/stream>

#include <chrono>

namespace events = cuda_events;
using namespace std::chrono_literals;

namespace test
{
inline constexpr cuda::device_ref device{0};
//! A constant, since NVIDIA's core asserts that a device_ref made at run time names a device.
inline constexpr cuda::device_ref missing_device{99};

//! The fixture, with two streams of device 0.
struct streams_fixture : fixture
{
  const cuda::stream producer{device};
  const cuda::stream consumer{device};
};

//! The driver's flags of the one event that was created while the log ran.
inline std::uint64_t created_flags(const call_log& log)
{
  const auto calls = log.calls("cuEventCreate");
  REQUIRE(calls.size() == 1);
  return calls[0].arguments[1];
}

//! Whether `waiter` is held until the gate opens, and then finishes. Opens the gate.
[[nodiscard]] inline bool waits_for(gate& closed, cuda::stream_ref waiter)
{
  const bool held = is_held(waiter.get());
  closed.open();
  return finishes(waiter.get()) && held;
}
} // namespace test
