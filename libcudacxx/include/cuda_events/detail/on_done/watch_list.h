// The events that the polling thread watches, and the order in which it looks at them.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <mutex>

CUDA_EVENTS_BEGIN_DETAIL

// Held around each poll, and by a fork, so that no child inherits the lock of an event in the middle of a query.
inline std::mutex poll_lock;

struct watch_links
{
  watch_links* older = this;
  watch_links* newer = this;
};

// Something that waits for an event. It is its own list node, so that starting one allocates nothing.
class watch : public watch_links
{
public:
  watch()                        = default;
  watch(const watch&)            = delete;
  watch& operator=(const watch&) = delete;

  // Whether the wait is over, for whatever reason.
  virtual bool poll(std::chrono::steady_clock::time_point now) noexcept = 0;

  // Exactly one of these follows, and may destroy the watch: `finish` once the wait is over, `abandon` at exit.
  virtual void finish() noexcept  = 0;
  virtual void abandon() noexcept = 0;

protected:
  ~watch() = default;
};

// Watches in order of arrival. Looking at all of them for each one that finishes would take quadratic time, and which
// stream an event is on cannot be asked. So a round looks at a fixed number: where the next one is likely to finish,
// since a stream finishes its events in order, and at the next part of a sweep that reaches every one in turn.
class watch_list
{
public:
  watch_list()                             = default;
  watch_list(const watch_list&)            = delete;
  watch_list& operator=(const watch_list&) = delete;

  [[nodiscard]] bool empty() const noexcept
  {
    return size_ == 0;
  }

  void push(watch& arrival) noexcept
  {
    arrival.older     = end_.older;
    arrival.newer     = &end_;
    end_.older->newer = &arrival;
    end_.older        = &arrival;
    ++size_;
  }

  // The oldest, or null.
  [[nodiscard]] watch* pop() noexcept
  {
    if (empty())
    {
      return nullptr;
    }
    auto* const oldest = static_cast<watch*>(end_.newer);
    remove(*oldest);
    return oldest;
  }

  // One round, in which the sweep covers `sweep_length` more watches. Returns whether it finished any watch.
  bool poll(std::size_t sweep_length, std::chrono::steady_clock::time_point now) noexcept
  {
    const std::size_t before = size_;
    if (size_ <= 4 * window + sweep_length)
    {
      poll_from(end_.newer, size_, now);
    }
    else
    {
      poll_from(end_.newer, window, now);
      poll_from(back_from(after_finished_, window / 2), 2 * window, now);
      poll_from(back_from(&end_, window / 2), window / 2, now);
      sweep(sweep_length, now);
    }
    return size_ != before;
  }

private:
  static constexpr std::size_t window = 4;

  static bool is_over(watch& each, std::chrono::steady_clock::time_point now) noexcept
  {
    const std::lock_guard<std::mutex> guard{poll_lock};
    return each.poll(now);
  }

  // A pass covers only as many watches as there were at its start. Otherwise callbacks that start new watches would
  // keep it from ever reaching the end, and so from coming back to the older ones.
  void sweep(std::size_t length, std::chrono::steady_clock::time_point now) noexcept
  {
    if (sweep_ == &end_ || left_in_pass_ == 0)
    {
      sweep_        = end_.newer;
      left_in_pass_ = size_;
    }
    const std::size_t count = std::min(length, left_in_pass_);
    left_in_pass_ -= count;
    sweep_ = poll_from(sweep_, count, now);
  }

  watch_links* back_from(watch_links* place, std::size_t steps) const noexcept
  {
    for (; steps != 0 && place->older != &end_; --steps)
    {
      place = place->older;
    }
    return place;
  }

  // Looks at up to `count` watches from `place` on, and returns the place after them.
  watch_links* poll_from(watch_links* place, std::size_t count, std::chrono::steady_clock::time_point now) noexcept
  {
    for (; count != 0 && place != &end_; --count)
    {
      auto& each = static_cast<watch&>(*place);
      place      = each.newer;
      if (is_over(each, now))
      {
        remove(each);
        each.finish();
      }
    }
    return place;
  }

  void remove(watch& removed) noexcept
  {
    removed.older->newer = removed.newer;
    removed.newer->older = removed.older;
    after_finished_      = removed.newer;
    sweep_               = sweep_ == &removed ? removed.newer : sweep_;
    --size_;
  }

  watch_links end_;
  watch_links* after_finished_ = &end_; // Just after the watch that finished last.
  watch_links* sweep_          = &end_;
  std::size_t left_in_pass_    = 0;
  std::size_t size_            = 0;
};

CUDA_EVENTS_END_DETAIL
