//! @file
//! Receiving records, waits, regions and graphs as they happen.

#pragma once

#include <cuda_events/detail/trace/registry.h>

#include <exception>

CUDA_EVENTS_BEGIN_DETAIL

template <class Callable, class Any = trace_entry>
inline constexpr bool takes_some_entry = false;

template <class Callable, class... Entries>
inline constexpr bool takes_some_entry<Callable, std::variant<Entries...>> =
  (std::is_invocable_v<Callable&, const Entries&> || ...);

struct guarded_listener : trace_listener
{
  std::size_t failures = 0;
  std::exception_ptr first_failure;
};

CUDA_EVENTS_BEGIN_FUNCTIONS

template <class Callable>
class callable_listener final : public guarded_listener
{
public:
  explicit callable_listener(Callable callable)
      : callable_(std::move(callable))
  {}

  void receive(const trace_entry& entry) noexcept override
  {
    if (const std::exception_ptr error = error_of([&] { call(entry); }); error && failures++ == 0)
    {
      first_failure = error;
    }
  }

private:
  void call(const trace_entry& entry)
  {
    if constexpr (std::is_invocable_v<Callable&, const trace_entry&>)
    {
      callable_(entry);
    }
    else
    {
      std::visit([this]([[maybe_unused]] const auto& one) { this->call_if_wanted(one); }, entry);
    }
  }

  template <class Entry>
  void call_if_wanted([[maybe_unused]] const Entry& entry)
  {
    if constexpr (std::is_invocable_v<Callable&, const Entry&>)
    {
      callable_(entry);
    }
  }

  Callable callable_;
};

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL

CUDA_EVENTS_BEGIN_NAMESPACE

//! Calls a function for each entry, from every thread and shared library of the process, for as long as it lives.
//!
//! - The function runs on the thread that made the traced call. All listeners run one at a time and receive the same
//!   order, so they need no lock; but one must never wait for another thread that makes traced calls, or makes or ends
//!   events or listeners.
//! - It may call the library, and make and destroy listeners, including itself. Its own calls give no entries.
//! - If it throws, the traced call and the other listeners go on, and so does this one. See `rethrow_if_failed`.
class scoped_listener
{
public:
  //! Starts listening. A `callable` that takes a `const trace_entry&` receives every entry; one that takes only some of
  //! its alternatives, such as `const wait_entry&`, receives only those. It makes no CUDA call.
  template <class Callable>
  CUDA_EVENTS_ABI explicit scoped_listener(Callable callable)
      : tracer_(detail::registry::instance())
      , listener_(new detail::callable_listener<Callable>{std::move(callable)})
  {
    static_assert(std::is_invocable_v<Callable&, const trace_entry&> || detail::takes_some_entry<Callable>,
                  "a listener takes a const trace_entry&, or one of its alternatives");
    tracer_.add(listener_);
  }

  scoped_listener(const scoped_listener&)            = delete;
  scoped_listener& operator=(const scoped_listener&) = delete;

  //! Stops listening. If another thread is inside the function, it waits for that call to return.
  ~scoped_listener()
  {
    tracer_.remove(listener_);
  }

  //! How many calls of the function have thrown.
  [[nodiscard]] std::size_t failures() const noexcept
  {
    const std::lock_guard<detail::tracer> guard{tracer_};
    return listener_->failures;
  }

  //! Throws the first exception that the function threw, if there was one.
  void rethrow_if_failed() const
  {
    if (failures() != 0)
    {
      std::rethrow_exception(listener_->first_failure);
    }
  }

private:
  detail::tracer& tracer_;
  detail::guarded_listener* listener_; // The tracer's.
};

CUDA_EVENTS_END_NAMESPACE
