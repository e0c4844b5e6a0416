// What each CUDA error most likely means when this library meets it.

#pragma once

#include <cuda_events/detail/driver/table.h>

CUDA_EVENTS_BEGIN_DETAIL

struct known_error
{
  int status;
  const char* name; // Of the error; in the table by call, of the call.
  const char* cause;
};

// These need no driver, which may be the very thing that is missing.
inline constexpr known_error known_errors[] = {
  {1, "CUDA_ERROR_INVALID_VALUE", "an argument is invalid"},
  {2, "CUDA_ERROR_OUT_OF_MEMORY", "host or device memory has run out"},
  {3, "CUDA_ERROR_NOT_INITIALIZED", "the driver cannot start; a forked child cannot use CUDA once its parent has"},
  {4, "CUDA_ERROR_DEINITIALIZED", "the process is exiting and the driver has shut down"},
  {34, "CUDA_ERROR_STUB_LIBRARY", "libcuda.so.1 is the toolkit's stub library, not a driver; check LD_LIBRARY_PATH"},
  {35, "cudaErrorInsufficientDriver", "no NVIDIA driver is installed: libcuda.so.1 could not be loaded"},
  {36, "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", "the driver lacks this symbol; CUDA 12.0 or later is needed"},
  {100, "CUDA_ERROR_NO_DEVICE", "there is no CUDA device, or CUDA_VISIBLE_DEVICES hides them all"},
  {101, "CUDA_ERROR_INVALID_DEVICE", "there is no such device"},
  {201, "CUDA_ERROR_INVALID_CONTEXT", "the context is invalid or was destroyed"},
  {304, "CUDA_ERROR_OPERATING_SYSTEM", "a call to the operating system failed"},
  {400, "CUDA_ERROR_INVALID_HANDLE", "the event or stream was destroyed, or its device was reset"},
  {401, "CUDA_ERROR_ILLEGAL_STATE", "the object is in no state for this"},
  {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "the context was destroyed, or its device was reset"},
  {900,
   "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
   "a stream capture, perhaps on another thread, does not allow this; the calls of <cuda_events/sync.h> are safe "
   "beside one"},
  {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "an earlier error has invalidated the stream's capture"},
  {905,
   "CUDA_ERROR_STREAM_CAPTURE_ISOLATION",
   "a capturing stream cannot wait for work outside its capture, except with cuda_events::external"},
  {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "the legacy stream cannot be used while a blocking stream is capturing"},
  {907,
   "CUDA_ERROR_CAPTURED_EVENT",
   "the event was recorded in a stream capture, where it is only an edge; record it with cuda_events::external"},
};

inline constexpr known_error errors_by_call[] = {
  {1, "cuEventCreate", "the flags are invalid: an event cannot be both timed and interprocess"},
  {400, "cuEventRecord", "the event and the stream belong to different devices or contexts, or one was destroyed"},
  {400,
   "cuEventRecordWithFlags",
   "the event and the stream belong to different devices or contexts, or one was destroyed"},
  {400,
   "cuStreamGetCtx",
   "the stream was destroyed, or its device was reset, or it is the per-thread default stream, which a green context "
   "does not have"},
  {1, "cuEventQuery", "the event was last recorded in a stream capture; record it with cuda_events::external"},
  {1, "cuEventSynchronize", "the event was last recorded in a stream capture; record it with cuda_events::external"},
  {1, "cuEventElapsedTime", "an event was recorded plainly in a stream capture; record it with cuda_events::external"},
  {400,
   "cuEventElapsedTime",
   "an event was never recorded or has timing off, or the two belong to different devices or contexts"},
  {999, "cuDevicePrimaryCtxRetain", "the device's compute mode may forbid contexts; nvidia-smi shows it"},
  {801, "cuStreamWriteValue32", "this device or platform lacks stream memory operations"},
  {801, "cuStreamWaitValue32", "this device or platform lacks stream memory operations"},
  {801, "cuMemHostRegister", "this device or platform cannot pin the program's own memory"},
  {400, "cuIpcGetEventHandle", "the event was not created with the interprocess flag, or was destroyed"},
  {217, "cuIpcOpenEventHandle", "this device has no peer access to the exporter's device; import on that one"},
  {201, "cuIpcOpenEventHandle", "the handle comes from this same process; only another process can import it"},
  {1, "cuIpcOpenEventHandle", "these bytes are not an exported event handle, or its exporter has gone"},
  {205, "cuIpcOpenEventHandle", "these bytes are not an exported event handle, or its exporter has gone"},
  {400, "cuIpcOpenEventHandle", "these bytes are not an exported event handle, or its exporter has gone"},
};

inline constexpr const char* failed_kernel =
  "earlier GPU work failed, and its context is unusable; compute-sanitizer can find the kernel";

// The errors after which, as cuda.h says, all further work fails too. A test holds this list to each toolkit's cuda.h.
inline constexpr known_error sticky_errors[] = {
  {226,
   "CUDA_ERROR_CONTAINED",
   "earlier GPU work failed, and its context is unusable; suspect an invalid access to a peer's memory, or a hardware "
   "error"},
  {700, "CUDA_ERROR_ILLEGAL_ADDRESS", failed_kernel},
  {702,
   "CUDA_ERROR_LAUNCH_TIMEOUT",
   "earlier GPU work failed, and its context is unusable; a kernel ran past the time limit of the GPU's watchdog"},
  {710, "CUDA_ERROR_ASSERT", "earlier GPU work failed, and its context is unusable; an assertion failed in a kernel"},
  {714, "CUDA_ERROR_HARDWARE_STACK_ERROR", failed_kernel},
  {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", failed_kernel},
  {716, "CUDA_ERROR_MISALIGNED_ADDRESS", failed_kernel},
  {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", failed_kernel},
  {718, "CUDA_ERROR_INVALID_PC", failed_kernel},
  {719, "CUDA_ERROR_LAUNCH_FAILED", failed_kernel},
  {721,
   "CUDA_ERROR_TENSOR_MEMORY_LEAK",
   "earlier GPU work failed, and its context is unusable; a kernel exited without freeing its tensor memory"},
  {810, "CUDA_ERROR_MPS_CLIENT_TERMINATED", "the MPS server has terminated this client, and its context is unusable"},
  {911,
   "CUDA_ERROR_EXTERNAL_DEVICE",
   "a device outside the GPU reported an error; if GPU work was waiting for that device, its context is unusable"},
};

// Whether the error comes from earlier work, not from this call, so that every later call on that context repeats it.
constexpr bool is_kernel_fault(int status) noexcept
{
  for (const known_error& sticky : sticky_errors)
  {
    if (sticky.status == status)
    {
      return true;
    }
  }
  return false;
}

inline known_error explain(result failure) noexcept
{
  const int status = static_cast<int>(failure.status);
  known_error error{status, nullptr, nullptr};
  for (const known_error& known : known_errors)
  {
    if (known.status == status)
    {
      error = known;
    }
  }
  for (const known_error& known : errors_by_call)
  {
    if (known.status == status && failure.call != nullptr && __builtin_strcmp(known.name, failure.call) == 0)
    {
      error.cause = known.cause;
    }
  }
  for (const known_error& sticky : sticky_errors)
  {
    if (sticky.status == status)
    {
      error = sticky;
    }
  }
  if (error.name == nullptr && driver::error_name(status, &error.name).status != cudaSuccess)
  {
    error.name = "an unknown error";
  }
  if (error.cause == nullptr && driver::error_string(status, &error.cause).status != cudaSuccess)
  {
    error.cause = "the driver gives no reason";
  }
  return error;
}

CUDA_EVENTS_END_DETAIL
