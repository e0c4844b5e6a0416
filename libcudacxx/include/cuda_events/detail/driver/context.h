// Finds and starts primary contexts, and tells a context from an earlier one at the same address.

#pragma once

#include <cuda_events/detail/driver/scopes.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr int max_devices = 256;

// Retained indefinitely: releasing at exit would race with the driver's own shutdown.
inline context primary_contexts[max_devices] = {};

// A context from its start to its reset or destruction. The tracer takes it by value, so its layout is fixed.
// A reset keeps a primary context's address and changes its id, so caches are keyed by the id.
struct context_identity
{
  context handle = nullptr;
  unique_id id   = 0;
};

// Whether the context has been reset or destroyed since. Its handles must then be forgotten, not destroyed.
inline bool is_destroyed(context_identity ctx) noexcept
{
  unique_id now            = 0;
  const cudaError_t status = driver::context_id(ctx.handle, &now).status;
  if (status == cudaSuccess)
  {
    return now != ctx.id;
  }
  return status == cudaErrorContextIsDestroyed || status == cudaErrorDeviceUninitialized
      || status == cudaErrorCudartUnloading || status == cudaErrorInitializationError;
}

CUDA_EVENTS_BEGIN_FUNCTIONS

inline context_identity identify_context(context handle, const char* operation)
{
  context_identity ctx{handle, 0};
  check_status(driver::context_id(handle, &ctx.id), operation);
  return ctx;
}

// False once the context was reset or destroyed.
inline bool is_usable(context handle, const char* operation)
{
  unique_id id         = 0;
  const result outcome = driver::context_id(handle, &id);
  if (outcome.status == cudaErrorContextIsDestroyed)
  {
    return false;
  }
  check_status(outcome, operation);
  return true;
}

inline int device_count(const char* operation)
{
  int count = 0;
  check_status(driver::device_count(&count), operation);
  return count < max_devices ? count : max_devices;
}

// The driver's handle of a device, after a check that names the device.
inline int device_handle(int device, const char* operation)
{
  const int count = device_count(operation);
  if (device < 0 || device >= count)
  {
    char cause[96];
    static_cast<void>(
      std::snprintf(cause, sizeof cause, "there is no device %d: the number of visible devices is %d", device, count));
    refuse(cudaErrorInvalidDevice, operation, cause);
  }
  int handle = 0;
  check_status(driver::device_get(&handle, device), operation);
  return handle;
}

CUDA_EVENTS_COLD inline context retain_primary_context(int device, context known, const char* operation)
{
  const int handle = device_handle(device, operation);
  const relaxed_capture_scope relaxed{operation};
  context retained = nullptr;
  check_status(driver::primary_retain(&retained, handle), operation);
  if (!__atomic_compare_exchange_n(
        &primary_contexts[device], &known, retained, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
  {
    driver::primary_release(handle); // Another thread was first.
  }
  return retained;
}

inline context primary_context(int device, const char* operation)
{
  context known =
    device >= 0 && device < max_devices ? __atomic_load_n(&primary_contexts[device], __ATOMIC_ACQUIRE) : nullptr;
  if (CUDA_EVENTS_UNLIKELY(known == nullptr || !is_usable(known, operation)))
  {
    return retain_primary_context(device, known, operation);
  }
  return known;
}

inline int device_of(context handle, const char* operation)
{
  const context_scope scope{handle, operation};
  int device = 0;
  check_status(driver::context_device(&device), operation);
  return device;
}

// A reset leaves the primary context current, but stopped. Starts it again.
CUDA_EVENTS_COLD inline context restart(context stopped, const char* operation)
{
  int device = 0;
  check_status(driver::context_device(&device), operation);
  if (primary_context(device, operation) != stopped)
  {
    refuse(cudaErrorContextIsDestroyed,
           operation,
           "the thread's current context was destroyed; call cudaSetDevice, or name a stream or device");
  }
  return stopped;
}

// The context that owns this thread's default streams: the current one, else device 0's primary context.
inline context default_context(const char* operation)
{
  context current = current_context(operation);
  if (current == nullptr)
  {
    return primary_context(0, operation);
  }
  return is_usable(current, operation) ? current : restart(current, operation);
}

// The device's primary context if someone has started it, else null. It starts none.
inline context running_primary_context(int device, const char* operation)
{
  unsigned scheduling = 0;
  int active          = 0;
  check_status(driver::primary_state(device_handle(device, operation), &scheduling, &active), operation);
  return active != 0 ? primary_context(device, operation) : nullptr;
}

// Whether default_context() would be `candidate`, without starting it.
inline bool owns_default_streams(context candidate, const char* operation)
{
  context current = current_context(operation);
  return candidate == (current != nullptr ? current : running_primary_context(0, operation));
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
