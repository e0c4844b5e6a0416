// The untraced heart of a pool: finds the shelf for a context and flags.

#pragma once

#include <cuda_events/detail/pool/lease_state.h>

CUDA_EVENTS_BEGIN_DETAIL

// A list that only grows, newest first, so that look-ups take no lock.
class shelves
{
public:
  constexpr explicit shelves(std::size_t cap) noexcept
      : cap_(cap)
  {}

  shelves(const shelves&)            = delete;
  shelves& operator=(const shelves&) = delete;

  ~shelves()
  {
    // In a forked child, a thread that it does not have may hold a shelf's lock.
    for (shelf* each = in_forked_child ? nullptr : first(); each != nullptr;)
    {
      shelf* const closing = std::exchange(each, each->next());
      closing->limit(0, 0);
      closing->leave(nullptr);
    }
    captured_events::tidy();
  }

  [[nodiscard]] CUDA_EVENTS_ABI loan borrow(context_life life, unsigned driver_flags)
  {
    shelf* const found = find(life.id, driver_flags);
    return loan{CUDA_EVENTS_UNLIKELY(found == nullptr) ? add(life, driver_flags) : *found};
  }

  [[nodiscard]] std::size_t cap() const
  {
    const std::lock_guard<std::mutex> guard{changing_};
    return cap_;
  }

  void set_cap(std::size_t cap)
  {
    const std::lock_guard<std::mutex> guard{changing_};
    cap_ = cap;
    keep_at_most(cap);
  }

  void trim()
  {
    const std::lock_guard<std::mutex> guard{changing_};
    keep_at_most(0);
    captured_events::tidy();
  }

  [[nodiscard]] std::size_t idle() const noexcept
  {
    std::size_t total = 0;
    for (shelf* each = first(); each != nullptr; each = each->next())
    {
      total += each->idle();
    }
    return total;
  }

private:
  [[nodiscard]] shelf* first() const noexcept
  {
    return first_.load(std::memory_order_acquire);
  }

  [[nodiscard]] shelf* find(unique_id context_id, unsigned driver_flags) const noexcept
  {
    shelf* each = first();
    while (each != nullptr && !each->serves(context_id, driver_flags))
    {
      each = each->next();
    }
    return each;
  }

  CUDA_EVENTS_COLD shelf& add(context_life life, unsigned driver_flags)
  {
    const std::lock_guard<std::mutex> guard{changing_};
    shelf* found = find(life.id, driver_flags);
    if (found == nullptr)
    {
      found = new shelf{life, driver_flags, cap_, first()};
      first_.store(found, std::memory_order_release);
    }
    return *found;
  }

  void keep_at_most(std::size_t keep) noexcept
  {
    for (shelf* each = first(); each != nullptr; each = each->next())
    {
      each->limit(cap_, keep);
    }
  }

  std::atomic<shelf*> first_{nullptr};
  mutable std::mutex changing_;
  std::size_t cap_;
};

CUDA_EVENTS_END_DETAIL
