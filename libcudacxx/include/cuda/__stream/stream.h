//! @file
//! `cuda::stream`.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__stream/stream.h>
#elif !defined(CUDA_EVENTS_STREAM_H)
#  define CUDA_EVENTS_STREAM_H

#  include <cuda/__event/timed_event.h>
#  include <cuda/__stream/stream_ref.h>
#  include <cuda/__utility/no_init.h>

CUDA_EVENTS_BEGIN_CORE

//! Owns a stream. One that is empty (moved from, released or `no_init`) may be assigned or destroyed; using it throws.
struct stream : stream_ref
{
  //! The priority of a stream that is given none.
  static constexpr int default_priority = 0;

  //! Creates a stream that does not synchronise with the legacy stream. The driver clamps `priority` to its range.
  //! @throws cuda::cuda_error if there is no such device.
  CUDA_EVENTS_ABI explicit stream(device_ref device, int priority = default_priority)
      : stream_ref(::cuda_events::detail::create_stream(
          ::cuda_events::detail::primary_context(device.get(), "create a stream"), priority))
  {}

  //! An empty stream.
  CUDA_EVENTS_ABI explicit stream(no_init_t /*tag*/) noexcept
      : stream_ref(::cuda_events::detail::no_stream())
  {}

  //! Takes the stream of `other`, which is left empty.
  CUDA_EVENTS_ABI stream(stream&& other) noexcept
      : stream_ref(other.release())
  {}

  //! Destroys the stream held, and takes that of `other`, which is left empty.
  CUDA_EVENTS_ABI stream& operator=(stream&& other) noexcept
  {
    const value_type taken = other.release();
    const stream old{handle_};
    handle_ = taken;
    return *this;
  }

  //! A stream has one owner.
  stream(const stream&) = delete;
  //! A stream has one owner.
  stream& operator=(const stream&) = delete;

  //! Destroys the stream without waiting; queued work still runs.
  CUDA_EVENTS_ABI ~stream()
  {
    if (::cuda_events::detail::is_created(handle_))
    {
      ::cuda_events::detail::driver::stream_destroy(handle_);
    }
  }

  //! Takes ownership of a stream made elsewhere.
  [[nodiscard]] CUDA_EVENTS_ABI static stream from_native_handle(value_type handle)
  {
    return stream{handle};
  }

  //! A literal `0` is no stream.
  static stream from_native_handle(int) = delete;
  //! `nullptr` is no stream.
  static stream from_native_handle(::std::nullptr_t) = delete;

  //! Hands the stream to the caller, who must destroy it, and is left empty.
  [[nodiscard]] CUDA_EVENTS_ABI value_type release()
  {
    const value_type released = handle_;
    handle_                   = ::cuda_events::detail::no_stream();
    return released;
  }

private:
  explicit stream(value_type handle) noexcept
      : stream_ref(handle)
  {}
};

CUDA_EVENTS_END_CORE

#endif
