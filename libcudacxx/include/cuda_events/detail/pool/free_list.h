// The idle events of one context and one set of flags.

#pragma once

#include <cuda_events/detail/driver/event_calls.h>
#include <cuda_events/detail/driver/spin_lock.h>
#include <cuda_events/detail/pool/thread_cache.h>

#include <mutex>
#include <utility>

CUDA_EVENTS_BEGIN_DETAIL

// Its pool and its leases each hold a reference, and the last of them deletes it. An event in the thread cache keeps
// its reference, so the usual lease touches no shared count. An open cache entry counts against the cap, as an event on
// the stack does.
class free_list
{
public:
  free_list(context_identity ctx, unsigned driver_flags, std::size_t cap, free_list* next) noexcept
      : ctx_(ctx)
      , driver_flags_(driver_flags)
      , next_(next)
      , cap_(cap)
  {}

  free_list(const free_list&)            = delete;
  free_list& operator=(const free_list&) = delete;

  [[nodiscard]] bool matches(unique_id context_id, unsigned driver_flags) const noexcept
  {
    return ctx_.id == context_id && driver_flags_ == driver_flags;
  }

  [[nodiscard]] free_list* next() const noexcept
  {
    return next_;
  }

  [[nodiscard]] context_identity ctx() const noexcept
  {
    return ctx_;
  }

  // Adds a reference, which release() must drop. Returns an idle event, or null.
  [[nodiscard]] cudaEvent_t acquire() noexcept
  {
    if (cudaEvent_t cached = cache_.take())
    {
      return cached;
    }
    const std::lock_guard<spin_lock> guard{lock_};
    ++references_;
    return count_ != 0 ? idle_[--count_] : nullptr;
  }

  [[nodiscard]] CUDA_EVENTS_ABI cudaEvent_t create() const
  {
    return create_event(ctx_.handle, driver_flags_);
  }

  // Drops a reference, and takes back its event, if any.
  void release(cudaEvent_t event) noexcept
  {
    if (event == nullptr || !cache_.put(event))
    {
      release_under_lock(event);
    }
  }

  [[nodiscard]] std::size_t idle() noexcept
  {
    if (is_destroyed(ctx_))
    {
      return 0;
    }
    const std::lock_guard<spin_lock> guard{lock_};
    return count_ + cache_.count();
  }

  void set_cap(std::size_t cap) noexcept
  {
    const std::lock_guard<spin_lock> guard{lock_};
    cap_ = cap;
  }

  // Destroys idle events until at most `keep` are left. Only for the pool, which holds a reference.
  void trim(std::size_t keep) noexcept
  {
    std::array<cudaEvent_t, thread_cache::size> cached{};
    std::size_t cached_count = 0;
    std::unique_lock<spin_lock> guard{lock_};
    open_entries_ = 0;
    cache_.close([&](cudaEvent_t event) { cached[cached_count++] = event; });
    references_ -= cached_count;
    while (cached_count != 0 && count_ < keep && push(cached[cached_count - 1]))
    {
      --cached_count;
    }
    for (std::size_t surplus = count_ > keep ? count_ - keep : 0; surplus != 0 && count_ > keep; --surplus)
    {
      cudaEvent_t event = idle_[--count_];
      guard.unlock();
      destroy_event(ctx_, event);
      guard.lock();
    }
    guard.unlock();
    while (cached_count != 0)
    {
      destroy_event(ctx_, cached[--cached_count]);
    }
  }

private:
  ~free_list()
  {
    delete[] idle_;
  }

  void release_under_lock(cudaEvent_t event) noexcept
  {
    if (CUDA_EVENTS_UNLIKELY(in_forked_child)) // The lock may be held by a thread that the child does not have.
    {
      return;
    }
    const context_identity ctx = ctx_; // Another thread may delete this once the lock is released.
    bool last                  = false;
    {
      const std::lock_guard<spin_lock> guard{lock_};
      if (event != nullptr && count_ + open_entries_ < cap_)
      {
        if (cache_.open_with(event))
        {
          ++open_entries_;
          return;
        }
        event = push(event) ? nullptr : event;
      }
      last = --references_ == 0;
    }
    if (CUDA_EVENTS_UNLIKELY(event != nullptr))
    {
      destroy_event(ctx, event);
    }
    if (CUDA_EVENTS_UNLIKELY(last))
    {
      delete this;
    }
  }

  bool push(cudaEvent_t event) noexcept
  {
    const bool has_room = count_ < capacity_ || grow();
    if (has_room)
    {
      idle_[count_++] = event;
    }
    return has_room;
  }

  // Not a vector: this runs in destructors, where running out of memory must only mean keeping one event fewer.
  CUDA_EVENTS_COLD bool grow() noexcept
  {
    const std::size_t capacity = (2 * capacity_) + 16;
    auto* const larger         = new (std::nothrow) cudaEvent_t[capacity];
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

  const context_identity ctx_;
  const unsigned driver_flags_;
  free_list* const next_;

  thread_cache cache_;

  spin_lock lock_;
  std::size_t references_ = 1;
  std::size_t cap_;
  std::size_t open_entries_ = 0;
  std::size_t count_        = 0;
  std::size_t capacity_     = 0;
  cudaEvent_t* idle_        = nullptr;
};

CUDA_EVENTS_END_DETAIL
