// What a test can ask of the simulated driver, beyond the CUDA driver API.
//
// The double has two devices. It aborts, naming the call, on what the real driver leaves undefined: a destroyed handle,
// a handle from before a reset, a CUDA call in a host function, a change to an event in another thread's open capture.
// A kernel does nothing, except for those of support/kernels.h and the library's own. Events are stamped with the time
// at which a GPU would have reached them, so what is queued behind a gate reads the same however busy the host is.
// These environment variables change it for a whole process:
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

//! The state of the simulated GPU. The defaults are those of a quiet, rested one.
struct conditions
{
  int sm_clock_mhz = 2000; //!< Its rated clock is 2,000 MHz.
  //! What other work adds to each event: a fixed delay, and a random one of up to `jitter_ns`.
  std::int64_t delay_ns  = 0;
  std::int64_t jitter_ns = 0;
};

//! What the double takes for a timed event, for any kernel beyond the time that it spins, and for starting a kernel
//! outside a graph or a whole graph.
inline constexpr std::int64_t event_ns  = 1200;
inline constexpr std::int64_t kernel_ns = 600;
inline constexpr std::int64_t launch_ns = 1000;

//! How many kernels, copies, memsets, value writes and waits, timed records and graph launches a stream holds. The next
//! one blocks the host. Unless that is a value write or wait, so does any thread that meanwhile creates or destroys an
//! event or registers memory.
inline constexpr std::size_t queue_depth = 1020;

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

  virtual void set_conditions(conditions now) = 0;

  //! Lowers the SM clock for that long, as a power limit does.
  virtual void throttle(int mhz, std::int64_t nanoseconds) = 0;
  virtual int sm_clock_mhz()                               = 0;

protected:
  ~control() = default;
};
} // namespace sim

//! Only the double exports this.
extern "C" [[gnu::visibility("default")]] sim::control* simulated_driver_control();
