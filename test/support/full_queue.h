// A thread that is stuck in the driver, waiting for room in a launch queue.
#pragma once

#include <support/gate.h>

#include <atomic>
#include <thread>

namespace test
{
//! Holds a stream, and calls `launch` on a thread of its own until one call blocks. Until `release()`, no thread can
//! then create or destroy an event, unless that call is a value write or wait.
class full_queue
{
public:
  full_queue(CUstream stream, std::function<void()> launch);
  full_queue(const full_queue&)            = delete;
  full_queue& operator=(const full_queue&) = delete;
  ~full_queue();

  //! How many calls had returned when one blocked; `most_launches` if none did.
  [[nodiscard]] int launched() const;

  void release();

  static constexpr int most_launches = 3000;

private:
  gate gate_;
  std::atomic<int> launched_{0};
  std::atomic<bool> releasing_{false};
  std::thread launcher_;
};
} // namespace test
