// What a test can ask of the simulated driver, beyond the CUDA driver API.
//
// The double has two devices. It aborts, naming the call, on what the real driver leaves undefined: a destroyed handle,
// a handle from before a reset, a CUDA call in a host function, a change to an event in another thread's open capture.
// A kernel does nothing, except for those of support/kernels.h. These environment variables change it for a whole
// process:
//
//   SIMULATED_DRIVER_DEVICES=N     N devices; with 0, cuInit reports that there is none
//   SIMULATED_DRIVER_STUB=1        behaves as the toolkit's stub library
//   SIMULATED_DRIVER_LACKS=name    cuGetProcAddress succeeds for that symbol, with a null pointer
//   CUDA_LAUNCH_BLOCKING=1         as in CUDA
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace sim
{
//! One driver call. Its name has no version suffix: "cuEventDestroy".
struct call
{
  std::string name;
  std::vector<std::uint64_t> arguments;
};

//! How many of each kind of object exist.
struct live_handles
{
  std::size_t events           = 0;
  std::size_t streams          = 0; //!< Without the default streams.
  std::size_t graphs           = 0;
  std::size_t graph_execs      = 0;
  std::size_t allocations      = 0;
  std::size_t modules          = 0;
  std::size_t pinned_ranges    = 0;
  std::size_t captures_running = 0;
};

class control
{
public:
  virtual live_handles live() = 0;

  //! How often the device's primary context has been retained and not released.
  virtual int retains(int device) = 0;

  //! Logs the calls of all threads from now on, or stops. Either empties the log.
  virtual void log_calls(bool on)          = 0;
  virtual std::vector<call> logged_calls() = 0;

  //! After `skip` more calls of that name, or of any name if it is empty, one call does nothing and returns `status`.
  virtual void fail(const std::string& name, CUresult status, int skip) = 0;
  //! Withdraws that failure. Returns whether it was still to come.
  virtual bool cancel_failure() = 0;

  //! By default a new object gets the handle that was destroyed last, as with the real driver. Without that, every use
  //! of a destroyed handle is caught. Handles lost in a reset are never reused.
  virtual void reuse_handles(bool on) = 0;

  //! Makes the clock that stamps events jump ahead.
  virtual void advance_clock(std::int64_t nanoseconds) = 0;

protected:
  ~control() = default;
};
} // namespace sim

//! Only the double exports this.
extern "C" [[gnu::visibility("default")]] sim::control* simulated_driver_control();
