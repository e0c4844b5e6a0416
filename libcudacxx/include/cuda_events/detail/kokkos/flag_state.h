// The state of a kokkos::Event on any space but CUDA: a flag that a kernel of one iteration sets.
//
// No View is used, since Kokkos fences when it frees one.

#pragma once

#include <cuda_events/detail/kokkos/instance.h>
#include <cuda_events/detail/sync/deadline.h>

#include <deque>

#include <pthread.h>

CUDA_EVENTS_BEGIN_DETAIL

template <class Exec>
inline constexpr bool runs_on_host = ::Kokkos::SpaceAccessibility<Exec, ::Kokkos::HostSpace>::accessible;

// Kokkos::Threads finishes each kernel before its launch returns, so a record has nothing to wait for. It must not
// launch one either: that would fence, and throw on any thread but the one that initialized Kokkos.
template <class Exec>
inline constexpr bool needs_no_kernel = false;

#ifdef KOKKOS_ENABLE_THREADS
template <>
inline constexpr bool needs_no_kernel<::Kokkos::Threads> = true;
#endif

// One record: it has finished once the counter has reached the value. Counters only grow and are never freed, so this
// stays true whoever has the counter later.
struct flag_ticket
{
  std::uint64_t* counter = nullptr;
  std::uint64_t value    = 0;

  [[nodiscard]] bool is_set() const noexcept
  {
    return counter == nullptr || __atomic_load_n(counter, __ATOMIC_ACQUIRE) >= value;
  }
};

struct set_flag_on_host
{
  flag_ticket ticket;

  CUDA_EVENTS_HOST_DEVICE void operator()(int /*index*/) const
  {
#ifndef __CUDA_ARCH__
    __atomic_store_n(ticket.counter, ticket.value, __ATOMIC_RELEASE);
#endif
  }
};

struct set_flag_on_device
{
  flag_ticket ticket;

  KOKKOS_INLINE_FUNCTION void operator()(int /*index*/) const
  {
    ::Kokkos::memory_fence();
    *static_cast<volatile std::uint64_t*>(ticket.counter) = ticket.value; // A device's atomics need not reach the host.
  }
};

// The counters of a space. Each has at most one write to come, so records on different instances may finish in any
// order.
template <class Exec>
class flag_counters
{
public:
  static flag_counters& instance()
  {
    flag_counters* const known = __atomic_load_n(&only_, __ATOMIC_ACQUIRE);
    return known != nullptr ? *known : install();
  }

  // The last ticket of a counter that has reached it.
  flag_ticket take()
  {
    const flag_ticket reused = take_reached();
    return reused.counter != nullptr ? reused : take_new();
  }

  void put_back(flag_ticket latest)
  {
    const std::lock_guard<std::mutex> guard{lock_};
    issued_.push_back(latest);
  }

private:
  static constexpr std::size_t block_size = 64;

  CUDA_EVENTS_COLD static flag_counters& install()
  {
    keep_loaded_for_kokkos();
    // A child starts afresh, since a thread that it does not have may hold the lock. Taking the lock before the fork
    // instead could deadlock with a listener that records.
    if (!__atomic_exchange_n(&handles_forks_, true, __ATOMIC_RELAXED))
    {
      ::pthread_atfork(nullptr, nullptr, [] { only_ = nullptr; });
    }
    auto made            = std::make_unique<flag_counters>();
    flag_counters* known = nullptr;
    const bool is_first =
      __atomic_compare_exchange_n(&only_, &known, made.get(), false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return is_first ? *made.release() : *known;
  }

  flag_ticket take_reached()
  {
    const std::lock_guard<std::mutex> guard{lock_};
    for (std::size_t tries = std::min<std::size_t>(issued_.size(), 2); tries != 0; --tries)
    {
      const flag_ticket oldest = issued_.front();
      issued_.pop_front();
      if (oldest.is_set())
      {
        return oldest;
      }
      issued_.push_back(oldest);
    }
    return {};
  }

  // Pinning memory can block, and Kokkos calls its tools when it allocates, so that happens outside the lock.
  CUDA_EVENTS_COLD flag_ticket take_new()
  {
    std::uint64_t* const block = allocate_block();
    const std::lock_guard<std::mutex> guard{lock_};
    for (std::size_t index = 1; index < block_size; ++index)
    {
      issued_.push_front({block + index, 0});
    }
    return {block, 0};
  }

  static std::uint64_t* allocate_block()
  {
    if constexpr (runs_on_host<Exec>)
    {
      return new std::uint64_t[block_size]{};
    }
    else
    {
#ifdef KOKKOS_HAS_SHARED_HOST_PINNED_SPACE
      auto* const block = static_cast<std::uint64_t*>(::Kokkos::kokkos_malloc<::Kokkos::SharedHostPinnedSpace>(
        "cuda_events flags", block_size * sizeof(std::uint64_t)));
      std::fill_n(block, block_size, 0);
      return block;
#else
      static_assert(runs_on_host<Exec>, "an Event on this space needs Kokkos::SharedHostPinnedSpace");
#endif
    }
  }

  static inline flag_counters* only_ = nullptr; // Never destroyed.
  static inline bool handles_forks_  = false;

  std::mutex lock_;
  std::deque<flag_ticket> issued_;
};

template <class Exec>
class kokkos_flag_state : public own_state
{
public:
  void record_on([[maybe_unused]] const Exec& exec)
  {
    using set_flag                = std::conditional_t<runs_on_host<Exec>, set_flag_on_host, set_flag_on_device>;
    flag_counters<Exec>& counters = flag_counters<Exec>::instance();
    flag_ticket ticket            = counters.take();
    ++ticket.value;
    if constexpr (needs_no_kernel<Exec>)
    {
      set_flag{ticket}(0);
    }
    else
    {
      ::Kokkos::parallel_for("cuda_events::kokkos::record", ::Kokkos::RangePolicy<Exec>(exec, 0, 1), set_flag{ticket});
    }
    counters.put_back(ticket);
    const std::lock_guard<std::mutex> guard{lock_};
    latest_ = ticket;
  }

  [[nodiscard]] bool is_done() const noexcept
  {
    return latest().is_set();
  }

  void sync() const
  {
    const auto is_set = [awaited = latest()] { return awaited.is_set(); };
    poll_within(limit_for(no_timeout), is_set, [] {});
  }

  [[nodiscard]] trace_subject subject() const noexcept
  {
    return {this, latest().counter == nullptr, false};
  }

private:
  flag_ticket latest() const noexcept
  {
    const std::lock_guard<std::mutex> guard{lock_};
    return latest_;
  }

  mutable std::mutex lock_;
  flag_ticket latest_;
};

CUDA_EVENTS_END_DETAIL
