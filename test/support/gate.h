// Holding streams, and seeing whether they move. Nothing here disturbs a capture on another stream.
#pragma once

#include <cuda.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>

namespace test
{
//! Holds up all later work of a stream until it is opened. It opens by itself when destroyed, and after some seconds,
//! which fails the test.
class gate
{
public:
  explicit gate(CUstream stream);
  gate(const gate&)            = delete;
  gate& operator=(const gate&) = delete;
  ~gate();

  //! From any thread, any number of times.
  void open();

  //! For a test in which the host is to block first. Nothing may depend on the exact delay.
  void open_soon(std::chrono::milliseconds delay = std::chrono::milliseconds{10});

  [[nodiscard]] bool is_open() const;

private:
  std::uint32_t ticket_;
  std::uint32_t* word_;
  std::promise<void> ending_;
  std::future<bool> timed_out_;
  std::future<void> opener_;
};

//! Polls until the condition holds, or gives up after some seconds.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);
//! Whether the condition stays false for some milliseconds.
[[nodiscard]] bool never(const std::function<bool()>& condition);

//! Whether all that the stream holds finishes.
[[nodiscard]] bool finishes(CUstream stream);
//! Whether the stream has work that does not finish, for now.
[[nodiscard]] bool is_held(CUstream stream);
} // namespace test
