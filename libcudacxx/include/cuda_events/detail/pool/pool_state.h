// A pool without its trace points: a free list for each context and set of flags.

#pragma once

#include <cuda_events/detail/pool/lease_state.h>

CUDA_EVENTS_BEGIN_DETAIL

// Free lists are only ever added, at the front, so that look-ups take no lock.
class pool_state
{
public:
  constexpr explicit pool_state(std::size_t cap) noexcept
      : cap_(cap)
  {}

  pool_state(const pool_state&)            = delete;
  pool_state& operator=(const pool_state&) = delete;

  ~pool_state()
  {
    // In a forked child, a list's lock may be held by a thread that the child does not have.
    for (free_list* each = in_forked_child ? nullptr : first(); each != nullptr;)
    {
      free_list* const closing = std::exchange(each, each->next());
      closing->set_cap(0);
      closing->trim(0);
      closing->release(nullptr);
    }
    deferred_events::collect_own();
  }

  [[nodiscard]] CUDA_EVENTS_ABI lease_state lease(context_identity ctx, unsigned driver_flags)
  {
    free_list* const found = find(ctx.id, driver_flags);
    return lease_state{CUDA_EVENTS_UNLIKELY(found == nullptr) ? add(ctx, driver_flags) : *found};
  }

  [[nodiscard]] std::size_t cap() const
  {
    const std::lock_guard<std::mutex> guard{lock_};
    return cap_;
  }

  void set_cap(std::size_t cap)
  {
    {
      const std::lock_guard<std::mutex> guard{lock_};
      cap_ = cap;
      for (free_list* each = first(); each != nullptr; each = each->next())
      {
        each->set_cap(cap);
      }
    }
    keep_at_most(cap);
  }

  void trim()
  {
    keep_at_most(0);
    deferred_events::collect_own();
  }

  [[nodiscard]] std::size_t idle() const noexcept
  {
    std::size_t total = 0;
    for (free_list* each = first(); each != nullptr; each = each->next())
    {
      total += each->idle();
    }
    return total;
  }

private:
  [[nodiscard]] free_list* first() const noexcept
  {
    return first_.load(std::memory_order_acquire);
  }

  [[nodiscard]] free_list* find(unique_id context_id, unsigned driver_flags) const noexcept
  {
    free_list* each = first();
    while (each != nullptr && !each->matches(context_id, driver_flags))
    {
      each = each->next();
    }
    return each;
  }

  CUDA_EVENTS_COLD free_list& add(context_identity ctx, unsigned driver_flags)
  {
    const std::lock_guard<std::mutex> guard{lock_};
    free_list* found = find(ctx.id, driver_flags);
    if (found == nullptr)
    {
      found = new free_list{ctx, driver_flags, cap_, first()};
      first_.store(found, std::memory_order_release);
    }
    return *found;
  }

  // Not under the lock: destroying an event can block.
  void keep_at_most(std::size_t keep) noexcept
  {
    for (free_list* each = first(); each != nullptr; each = each->next())
    {
      each->trim(keep);
    }
  }

  std::atomic<free_list*> first_{nullptr};
  mutable std::mutex lock_;
  std::size_t cap_;
};

CUDA_EVENTS_END_DETAIL
