// The idle events of one context and one set of flags, and the loan of one of them.

#pragma once

#include <cuda_events/detail/event_calls.h>
#include <cuda_events/detail/spin_lock.h>

#include <mutex>
#include <utility>

CUDA_EVENTS_BEGIN_DETAIL

struct pooled_event
{
  cudaEvent_t handle  = nullptr;
  cudaStream_t stream = nullptr; // That it last served. Only a hint, and never used as a handle.
};

// Shared by its pool and its loans; the last of them deletes it. Their count sits under the lock that each takes anyway,
// which spares the atomic operations of a shared_ptr.
class shelf
{
public:
  shelf(context_life life, unsigned driver_flags, std::size_t cap, shelf* next) noexcept
      : life_(life)
      , driver_flags_(driver_flags)
      , next_(next)
      , cap_(cap)
  {}

  shelf(const shelf&)            = delete;
  shelf& operator=(const shelf&) = delete;

  [[nodiscard]] bool serves(unique_id context_id, unsigned driver_flags) const noexcept
  {
    return life_.id == context_id && driver_flags_ == driver_flags;
  }

  [[nodiscard]] shelf* next() const noexcept
  {
    return next_;
  }

  // Adds a user, who must leave(). Gives an idle event, or null. It prefers one that last served the same stream: to move
  // an event, the driver locks both streams, which makes threads with a stream each contend.
  [[nodiscard]] cudaEvent_t enter(cudaStream_t stream) noexcept
  {
    const std::lock_guard<spin_lock> guard{lock_};
    ++users_;
    if (count_ == 0)
    {
      return nullptr;
    }
    pooled_event* const top    = &idle_[--count_];
    pooled_event* const bottom = top - (count_ < deepest_search ? count_ : deepest_search);
    for (pooled_event* each = top; each != bottom && top->stream != stream;)
    {
      if ((--each)->stream == stream)
      {
        std::swap(*each, *top);
      }
    }
    return top->handle;
  }

  [[nodiscard]] CUDA_EVENTS_ABI cudaEvent_t create() const
  {
    return create_event(life_.handle, driver_flags_);
  }

  // Drops a user, and takes back its event, if any.
  void leave(pooled_event event) noexcept
  {
    const context_life life = life_; // Another user may delete this once the lock is open.
    bool last               = false;
    {
      const std::lock_guard<spin_lock> guard{lock_};
      if (event.handle != nullptr && count_ < cap_ && (count_ < capacity_ || grow()))
      {
        idle_[count_++] = std::exchange(event, {});
      }
      last = --users_ == 0;
    }
    if (CUDA_EVENTS_UNLIKELY(event.handle != nullptr))
    {
      discard(life, event.handle);
    }
    if (CUDA_EVENTS_UNLIKELY(last))
    {
      delete this;
    }
  }

  [[nodiscard]] std::size_t idle() noexcept
  {
    if (has_ended(life_))
    {
      return 0;
    }
    const std::lock_guard<spin_lock> guard{lock_};
    return count_;
  }

  // Sets the cap, and destroys idle events until at most `keep` are left.
  void limit(std::size_t cap, std::size_t keep) noexcept
  {
    std::unique_lock<spin_lock> guard{lock_};
    cap_ = cap;
    for (std::size_t excess = count_ > keep ? count_ - keep : 0; excess != 0 && count_ > keep; --excess)
    {
      cudaEvent_t event = idle_[--count_].handle;
      guard.unlock();
      discard(life_, event);
      guard.lock();
    }
  }

private:
  static constexpr std::size_t deepest_search = 32;

  ~shelf()
  {
    delete[] idle_;
  }

  static void discard(context_life life, cudaEvent_t event) noexcept
  {
    if (!has_ended(life))
    {
      destroy_event(event);
    }
  }

  // Not a vector: this runs in destructors, where running out of memory must only mean keeping one event fewer.
  CUDA_EVENTS_COLD bool grow() noexcept
  {
    const std::size_t capacity = (2 * capacity_) + 16;
    auto* const larger         = new (std::nothrow) pooled_event[capacity];
    if (larger == nullptr)
    {
      return false;
    }
    for (std::size_t index = 0; index < count_; ++index)
    {
      larger[index] = idle_[index];
    }
    delete[] std::exchange(idle_, larger);
    capacity_ = capacity;
    return true;
  }

  const context_life life_;
  const unsigned driver_flags_;
  shelf* const next_;

  spin_lock lock_;
  std::size_t users_ = 1;
  std::size_t cap_;
  std::size_t count_    = 0;
  std::size_t capacity_ = 0;
  pooled_event* idle_    = nullptr;
};

// An event that goes back to its shelf.
class loan
{
public:
  constexpr loan() noexcept = default;

  // Delegating makes the object whole first, so that a failed creation still leaves the shelf.
  CUDA_EVENTS_ABI loan(shelf& from, cudaStream_t stream)
      : loan(&from, {from.enter(stream), stream})
  {
    if (CUDA_EVENTS_UNLIKELY(event_.handle == nullptr))
    {
      event_.handle = from.create();
    }
  }

  loan(loan&& other) noexcept
      : loan(std::exchange(other.shelf_, nullptr), std::exchange(other.event_, {}))
  {}

  loan& operator=(loan&& other) noexcept
  {
    loan taken{std::move(other)};
    std::swap(shelf_, taken.shelf_);
    std::swap(event_, taken.event_);
    return *this;
  }

  ~loan()
  {
    if (shelf_ != nullptr)
    {
      shelf_->leave(event_);
    }
  }

  [[nodiscard]] cudaEvent_t get() const noexcept
  {
    return event_.handle;
  }

private:
  loan(shelf* from, pooled_event event) noexcept
      : shelf_(from)
      , event_(event)
  {}

  shelf* shelf_      = nullptr;
  pooled_event event_;
};

CUDA_EVENTS_END_DETAIL
