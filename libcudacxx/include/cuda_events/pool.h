//! @file
//! Reused events, for code that records many.

#pragma once

#include <cuda_events/basic_event_ref.h>
#include <cuda_events/detail/driver/event_context.h>
#include <cuda_events/detail/pool/pool_state.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! A recorded event leased from an `event_pool`, which it may outlive. It goes back when destroyed or assigned, on any
//! thread and even while pending: waits already queued keep their meaning. Using an empty lease throws.
//!
//! An event that was recorded in a stream capture is not reused, but destroyed by the thread that recorded it.
template <flags Flags = flags::none>
class event_lease
{
public:
  //! The flags in the type.
  static constexpr flags static_flags = Flags;

  //! An empty lease, as if moved from.
  explicit event_lease(::cuda::no_init_t /*tag*/) noexcept {}

  //! Blocks the host until the work before the latest record has finished.
  CUDA_EVENTS_ABI void sync() const
  {
    detail::traced_sync(*this);
  }

  //! Whether the work before the latest record has finished.
  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    return detail::state_of(*this).is_done();
  }

  //! The handle. Once the lease has ended, the pool may record it again for another caller.
  [[nodiscard]] ::cudaEvent_t get() const noexcept
  {
    return lease_.get();
  }

  //! Whether it holds an event.
  [[nodiscard]] explicit operator bool() const noexcept
  {
    return get() != nullptr;
  }

  //! The core's view of the event, so that `stream.wait(lease)` takes it.
  operator ::cuda::event_ref() const& noexcept
  {
    return get();
  }

  //! A view of a lease that has ended would wait for another caller's record.
  operator ::cuda::event_ref() const&& = delete;

private:
  friend class event_pool;
  friend struct detail::access;

  explicit event_lease(detail::lease_state&& state) noexcept
      : lease_(std::move(state))
  {}

  detail::lease_state lease_;
};

//! Leases out recorded events. It is thread-safe, serves any number of devices and contexts, works after a reset and in
//! or beside a stream capture, and never queries an event.
class event_pool
{
public:
  //! The cap on idle events of a pool that is given none.
  static constexpr std::size_t default_max_idle = 256;

  //! An empty pool with the default cap. It makes no CUDA call, so it may be a global.
  constexpr event_pool() noexcept
      : state_(default_max_idle)
  {}

  //! An empty pool that keeps at most `max_idle` idle events for each context and set of flags.
  constexpr explicit event_pool(std::size_t max_idle) noexcept
      : state_(max_idle)
  {}

  //! An event with `Flags`, recorded on `stream`. Traces show `label`, which is copied.
  template <flags Flags = flags::none>
  [[nodiscard]] CUDA_EVENTS_ABI event_lease<Flags> record(::cuda::stream_ref stream, std::string_view label = {})
  {
    static_assert(detail::includes(flags::timing | flags::blocking_sync, Flags),
                  "a pooled event may only have flags::timing and flags::blocking_sync");
    const detail::context_identity ctx = detail::event_context_of(stream.get(), "record a pooled event");
    event_lease<Flags> lease{state_.lease(ctx, detail::driver_flags(Flags))};
    detail::traced_record(stream, lease, label);
    return lease;
  }

  //! Makes `waiter` wait for all the work queued on the `sources` so far. Each is a stream or a range of streams.
  template <class... Streams>
  CUDA_EVENTS_ABI void join(::cuda::stream_ref waiter, const Streams&... sources)
  {
    for_each_stream([&](::cuda::stream_ref source) { detail::traced_wait(waiter, record(source)); }, sources...);
  }

  //! Makes the `waiters` wait for all the work queued on `source` so far. Each is a stream or a range of streams.
  template <class... Streams>
  CUDA_EVENTS_ABI void fork(::cuda::stream_ref source, const Streams&... waiters)
  {
    const event_lease<> lease = record(source);
    for_each_stream([&](::cuda::stream_ref waiter) { detail::traced_wait(waiter, lease); }, waiters...);
  }

  //! How many events wait to be reused, over all contexts and flags.
  [[nodiscard]] std::size_t idle() const noexcept
  {
    return state_.idle();
  }

  //! The cap on idle events for each context and set of flags. An event that comes back beyond it is destroyed.
  [[nodiscard]] std::size_t max_idle() const
  {
    return state_.cap();
  }

  //! Changes the cap, and destroys the idle events beyond it.
  void set_max_idle(std::size_t max_idle)
  {
    state_.set_cap(max_idle);
  }

  //! Destroys every idle event. Leases are untouched.
  void trim()
  {
    state_.trim();
  }

private:
  template <class Visit, class... Streams>
  CUDA_EVENTS_ABI static void for_each_stream(Visit visit, const Streams&... streams)
  {
    [[maybe_unused]] const auto expand = [&](const auto& one_or_many) {
      if constexpr (std::is_convertible_v<decltype(one_or_many), ::cuda::stream_ref>)
      {
        visit(one_or_many);
      }
      else
      {
        for (const auto& stream : one_or_many)
        {
          visit(stream);
        }
      }
    };
    (expand(streams), ...);
  }

  detail::pool_state state_;
};

CUDA_EVENTS_END_NAMESPACE
