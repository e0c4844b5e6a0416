// Holds one idle event for each thread, so that threads which lease in a loop share no lock and no cache line.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <array>
#include <atomic>

CUDA_EVENTS_BEGIN_DETAIL

// An entry is closed, empty or holds an event. Only opening and closing need the owner's lock.
class thread_cache
{
public:
  // This thread's event, or null.
  [[nodiscard]] cudaEvent_t take() noexcept
  {
    std::atomic<void*>& entry = own_entry();
    void* held                = entry.load(std::memory_order_relaxed);
    const bool taken = is_event(held) && entry.compare_exchange_strong(held, empty(), std::memory_order_acquire);
    return taken ? static_cast<cudaEvent_t>(held) : nullptr;
  }

  // False unless this thread's entry was empty.
  [[nodiscard]] bool put(cudaEvent_t event) noexcept
  {
    return replace(empty(), event);
  }

  // False unless this thread's entry was closed.
  [[nodiscard]] bool open_with(cudaEvent_t event) noexcept
  {
    return replace(nullptr, event);
  }

  // Closes every entry, and hands over the events that were in them.
  template <class Receive>
  void close(Receive receive) noexcept
  {
    for (padded_entry& each : entries_)
    {
      if (void* const held = each.value.exchange(nullptr, std::memory_order_acquire); is_event(held))
      {
        receive(static_cast<cudaEvent_t>(held));
      }
    }
  }

  [[nodiscard]] std::size_t count() const noexcept
  {
    std::size_t events = 0;
    for (const padded_entry& each : entries_)
    {
      events += is_event(each.value.load(std::memory_order_relaxed)) ? 1U : 0U;
    }
    return events;
  }

  static constexpr std::size_t size = 32;

private:
  struct alignas(64) padded_entry
  {
    std::atomic<void*> value{nullptr};
  };

  // An address that no event has.
  void* empty() noexcept
  {
    return this;
  }

  bool is_event(const void* held) const noexcept
  {
    return held != nullptr && held != this;
  }

  bool replace(void* expected, cudaEvent_t event) noexcept
  {
    return own_entry().compare_exchange_strong(expected, event, std::memory_order_release, std::memory_order_relaxed);
  }

  // Threads beyond `size` share entries, which is only slower.
  std::atomic<void*>& own_entry() noexcept
  {
    static std::atomic<std::size_t> threads{0};
    static thread_local std::size_t index = size;
    if (CUDA_EVENTS_UNLIKELY(index == size))
    {
      index = threads.fetch_add(1, std::memory_order_relaxed) % size;
    }
    return entries_[index].value;
  }

  std::array<padded_entry, size> entries_;
};

CUDA_EVENTS_END_DETAIL
