// Turns a hang into a list of what each thread is doing.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <vector>

namespace soak
{
//! Aborts once any thread has been at one thing for 20 s. It orders no threads, so that it hides no race.
class watchdog
{
public:
  explicit watchdog(int threads)
      : threads_(threads)
      , watching_(std::async(std::launch::async, [this, ending = ending_.get_future()] {
        while (ending.wait_for(std::chrono::seconds{1}) == std::future_status::timeout)
        {
          look();
        }
      }))
  {}

  ~watchdog()
  {
    ending_.set_value();
  }

  //! `doing` is a literal, or null for a thread that may rest for any time.
  void note(int thread, const char* doing)
  {
    threads_[thread].seconds.store(0, std::memory_order_relaxed);
    threads_[thread].doing.store(doing, std::memory_order_relaxed);
  }

private:
  struct activity
  {
    std::atomic<const char*> doing{nullptr};
    std::atomic<int> seconds{0};
  };

  void look()
  {
    bool stuck = false;
    for (activity& each : threads_)
    {
      const bool busy = each.doing.load(std::memory_order_relaxed) != nullptr;
      stuck           = (busy && each.seconds.fetch_add(1, std::memory_order_relaxed) >= 20) || stuck;
    }
    if (stuck)
    {
      for (std::size_t thread = 0; thread < threads_.size(); ++thread)
      {
        if (const char* const doing = threads_[thread].doing)
        {
          static_cast<void>(
            std::fprintf(stderr, "the soak hangs: thread %zu, %d s in %s\n", thread, +threads_[thread].seconds, doing));
        }
      }
      std::abort();
    }
  }

  std::vector<activity> threads_;
  std::promise<void> ending_;
  std::future<void> watching_;
};
} // namespace soak
