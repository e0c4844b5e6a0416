// The handle inside a basic_event.

#pragma once

#include <cuda_events/detail/sync/traced.h>

CUDA_EVENTS_BEGIN_DETAIL

// Owns a cudaEvent_t, and knows whether it has ever been handed out. Until then nobody can have recorded it, so a trace
// may say for certain that a wait on it does nothing. The fact lives in the lowest bit, which an aligned handle leaves
// free, so that an event stays one handle wide.
class owned_handle
{
public:
  constexpr owned_handle() noexcept = default;

  owned_handle(cudaEvent_t handle, bool fresh) noexcept
      : bits_(reinterpret_cast<std::uintptr_t>(handle) | (fresh ? fresh_bit : 0))
  {}

  owned_handle(owned_handle&& other) noexcept
      : bits_(std::exchange(other.bits_, 0))
  {}

  owned_handle& operator=(owned_handle&& other) noexcept
  {
    destroy(std::exchange(bits_, std::exchange(other.bits_, 0)));
    return *this;
  }

  ~owned_handle()
  {
    destroy(bits_);
  }

  [[nodiscard]] native_state peek() const noexcept
  {
    const std::uintptr_t bits = __atomic_load_n(&bits_, __ATOMIC_RELAXED);
    return {handle_in(bits), (bits & fresh_bit) != 0};
  }

  [[nodiscard]] cudaEvent_t expose() const noexcept
  {
    const native_state state = peek();
    if (CUDA_EVENTS_UNLIKELY(state.never_recorded))
    {
      __atomic_store_n(&bits_, reinterpret_cast<std::uintptr_t>(state.handle), __ATOMIC_RELAXED);
    }
    return state.handle;
  }

  [[nodiscard]] cudaEvent_t release() noexcept
  {
    return handle_in(std::exchange(bits_, 0));
  }

private:
  static constexpr std::uintptr_t fresh_bit = 1;

  static cudaEvent_t handle_in(std::uintptr_t bits) noexcept
  {
    return reinterpret_cast<cudaEvent_t>(bits & ~fresh_bit); // NOLINT(performance-no-int-to-ptr)
  }

  static void destroy(std::uintptr_t bits) noexcept
  {
    forget_records(handle_in(bits));
    destroy_event(handle_in(bits));
  }

  mutable std::uintptr_t bits_ = 0;
};

CUDA_EVENTS_BEGIN_FUNCTIONS

inline owned_handle create_owned(context owner, flags chosen)
{
  cudaEvent_t handle = create_event(owner, driver_flags(chosen));
  trace_creation(handle); // The driver reuses handles, and the records of the last owner are not this one's.
  return {handle, true};
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
