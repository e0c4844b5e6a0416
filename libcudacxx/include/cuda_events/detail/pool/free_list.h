// The idle events of one context and one set of flags.

#pragma once

#include <cuda_events/detail/driver/event_calls.h>
#include <cuda_events/detail/pool/thread_cache.h>
#include <cuda_events/detail/driver/spin_lock.h>

#include <mutex>
#include <utility>

CUDA_EVENTS_BEGIN_DETAIL

// Shared by its pool and its loans; the last of them deletes it. A parked event still counts as a user, so the usual
// loan touches no shared count. An open spot counts against the cap, as an event on the stack does.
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

  // A shelf for one event that `thread` records in a capture. It lends nothing, keeps nothing, and has one user.
  [[nodiscard]] shelf* make_private(int thread) const
  {
    return new shelf{life_, private_bit | static_cast<unsigned>(thread), 0, nullptr};
  }

  // The thread of such a shelf; 0 for a pool's.
  [[nodiscard]] int private_to() const noexcept
  {
    return (driver_flags_ & private_bit) != 0 ? static_cast<int>(driver_flags_ & ~private_bit) : 0;
  }

  // Adds a user, who must leave(). Gives an idle event, or null.
  [[nodiscard]] cudaEvent_t enter() noexcept
  {
    if (cudaEvent_t parked = parking_.take())
    {
      return parked;
    }
    const std::lock_guard<spin_lock> guard{lock_};
    ++users_;
    return count_ != 0 ? idle_[--count_] : nullptr;
  }

  [[nodiscard]] CUDA_EVENTS_ABI cudaEvent_t create() const
  {
    return create_event(life_.handle, driver_flags_);
  }

  // Drops a user, and takes back its event, if any.
  void leave(cudaEvent_t event) noexcept
  {
    if (event == nullptr || !parking_.put(event))
    {
      leave_under_lock(event);
    }
  }

  [[nodiscard]] std::size_t idle() noexcept
  {
    if (has_ended(life_))
    {
      return 0;
    }
    const std::lock_guard<spin_lock> guard{lock_};
    return count_ + parking_.count();
  }

  // Sets the cap, and destroys idle events until at most `keep` are left. Only for the pool, which is a user itself.
  void limit(std::size_t cap, std::size_t keep) noexcept
  {
    std::array<cudaEvent_t, parking::size> parked{};
    std::size_t parked_count = 0;
    std::unique_lock<spin_lock> guard{lock_};
    cap_        = cap;
    open_spots_ = 0;
    parking_.close([&](cudaEvent_t event) { parked[parked_count++] = event; });
    users_ -= parked_count;
    while (parked_count != 0 && count_ < keep && stack(parked[parked_count - 1]))
    {
      --parked_count;
    }
    for (std::size_t excess = count_ > keep ? count_ - keep : 0; excess != 0 && count_ > keep; --excess)
    {
      cudaEvent_t event = idle_[--count_];
      guard.unlock();
      discard(life_, event);
      guard.lock();
    }
    guard.unlock();
    while (parked_count != 0)
    {
      discard(life_, parked[--parked_count]);
    }
  }

private:
  static constexpr unsigned private_bit = 1U << 31U; // In place of flags, the other bits then hold the thread.

  ~shelf()
  {
    delete[] idle_;
  }

  void leave_under_lock(cudaEvent_t event) noexcept
  {
    const context_life life = life_; // Another user may delete this once the lock is open.
    bool last               = false;
    {
      const std::lock_guard<spin_lock> guard{lock_};
      if (event != nullptr && count_ + open_spots_ < cap_)
      {
        if (parking_.open_with(event))
        {
          ++open_spots_;
          return;
        }
        event = stack(event) ? nullptr : event;
      }
      last = --users_ == 0;
    }
    if (CUDA_EVENTS_UNLIKELY(event != nullptr))
    {
      discard(life, event);
    }
    if (CUDA_EVENTS_UNLIKELY(last))
    {
      delete this;
    }
  }

  bool stack(cudaEvent_t event) noexcept
  {
    const bool has_room = count_ < capacity_ || grow();
    if (has_room)
    {
      idle_[count_++] = event;
    }
    return has_room;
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

  const context_life life_;
  const unsigned driver_flags_;
  shelf* const next_;

  parking parking_;

  spin_lock lock_;
  std::size_t users_ = 1;
  std::size_t cap_;
  std::size_t open_spots_ = 0;
  std::size_t count_      = 0;
  std::size_t capacity_   = 0;
  cudaEvent_t* idle_      = nullptr;
};

CUDA_EVENTS_END_DETAIL
