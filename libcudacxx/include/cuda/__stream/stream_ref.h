//! @file
//! `cuda::stream_ref`. Its members that need an event's class are defined beside that class.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__stream/stream_ref.h>
#elif !defined(CUDA_EVENTS_STREAM_REF_H)
#  define CUDA_EVENTS_STREAM_REF_H

// This class replaces the toolkit's and mangles like it, so that libraries built on the toolkit's still link.
#  ifdef _CUDA_STREAM_REF
#    error "The toolkit's <cuda/stream_ref> was included before ours. Put cuda-events first on the include path."
#  endif
#  define _CUDA_STREAM_REF // NOLINT(bugprone-reserved-identifier)

#  include <cuda/__device/device_ref.h>

#  include <cuda_events/detail/driver/stream_calls.h>

CUDA_EVENTS_BEGIN_CORE

class event_ref;
class event;
class timed_event;
struct get_stream_t;

//! Options for a new event.
enum class event_flags : unsigned
{
  none          = cudaEventDefault, //!< The host spins while it waits.
  blocking_sync = cudaEventBlockingSync, //!< The host sleeps while it waits, and wakes later.
  interprocess  = cudaEventInterprocess, //!< Another process may open the event. Not for timed events.
};

//! Both sets of options.
[[nodiscard]] constexpr event_flags operator|(event_flags left, event_flags right) noexcept
{
  return static_cast<event_flags>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

//! Identifies a stream for the life of the process, unlike its handle, which the driver reuses.
enum class stream_id : unsigned long long
{
};

//! A stream that someone else owns. Every member that reaches the driver throws `cuda::cuda_error` if it fails.
class stream_ref
{
public:
  //! The handle's type.
  using value_type = ::cudaStream_t;

  //! The null stream: the legacy one, or the per-thread one under `--default-stream per-thread`.
  stream_ref() = default;

  //! Views a stream, which must outlive the view.
  CUDA_EVENTS_HOST_DEVICE constexpr stream_ref(value_type handle) noexcept
      : handle_(handle)
  {}

  //! A literal `0` is no stream.
  stream_ref(int) = delete;
  //! `nullptr` is no stream.
  stream_ref(::std::nullptr_t) = delete;

  //! The handle.
  [[nodiscard]] CUDA_EVENTS_HOST_DEVICE constexpr value_type get() const noexcept
  {
    return handle_;
  }

  //! Blocks the host until all work queued so far has finished. On a capturing stream it throws, and the capture stays
  //! valid.
  CUDA_EVENTS_ABI void sync() const
  {
    ::cuda_events::detail::sync_stream(handle_);
  }

  //! Whether all work queued so far has finished. On a capturing stream it throws, and the capture stays valid.
  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    return ::cuda_events::detail::is_idle(handle_, "query a stream");
  }

  //! The older name of `sync()`.
  CUDA_EVENTS_ABI void wait() const
  {
    sync();
  }

  //! The older name of `is_done()`.
  [[nodiscard]] CUDA_EVENTS_ABI bool ready() const
  {
    return is_done();
  }

  //! Makes later work on this stream wait for the event's latest record. The host does not wait.
  CUDA_EVENTS_ABI inline void wait(event_ref awaited) const;

  //! Makes later work on this stream wait for all the work queued on `other` so far. The host does not wait.
  CUDA_EVENTS_ABI inline void wait(stream_ref other) const;

  //! A new event, recorded on this stream.
  [[nodiscard]] CUDA_EVENTS_ABI inline event record_event(event_flags flags = event_flags::none) const;

  //! A new timed event, recorded on this stream.
  [[nodiscard]] CUDA_EVENTS_ABI inline timed_event record_timed_event(event_flags flags = event_flags::none) const;

  //! The priority; lower numbers run first.
  [[nodiscard]] CUDA_EVENTS_ABI int priority() const
  {
    return ::cuda_events::detail::ask_stream(
      ::cuda_events::detail::driver::stream_priority, handle_, "get a stream's priority");
  }

  //! The device that runs this stream's work.
  [[nodiscard]] CUDA_EVENTS_ABI device_ref device() const
  {
    constexpr const char* operation = "get a stream's device";
    return ::cuda_events::detail::device_of(::cuda_events::detail::context_of(handle_, operation), operation);
  }

  //! The stream's id. On a capturing stream it throws, and the capture stays valid.
  [[nodiscard]] CUDA_EVENTS_ABI stream_id id() const
  {
    constexpr const char* operation = "get a stream's id";
    ::cuda_events::detail::refuse_capture(handle_, operation);
    return stream_id{::cuda_events::detail::ask_stream(::cuda_events::detail::driver::stream_id, handle_, operation)};
  }

  //! This stream, so that a `stream_ref` can serve as an environment that answers `get_stream`.
  [[nodiscard]] CUDA_EVENTS_HOST_DEVICE constexpr stream_ref query(const get_stream_t& /*tag*/) const noexcept
  {
    return *this;
  }

  //! Whether the handles are equal. Either side may be a `cudaStream_t`.
  [[nodiscard]] friend CUDA_EVENTS_HOST_DEVICE constexpr bool operator==(const stream_ref& left,
                                                                         const stream_ref& right) noexcept
  {
    return left.handle_ == right.handle_;
  }

  //! Whether the handles differ. Either side may be a `cudaStream_t`.
  [[nodiscard]] friend CUDA_EVENTS_HOST_DEVICE constexpr bool operator!=(const stream_ref& left,
                                                                         const stream_ref& right) noexcept
  {
    return left.handle_ != right.handle_;
  }

private:
  friend struct stream;

  value_type handle_ = nullptr;
};

CUDA_EVENTS_END_CORE

#endif
