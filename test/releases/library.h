// A library that uses cuda-events, as compiled once with an earlier release and once with today's headers.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

//! A `gpu_time` from a trace.
struct stamp
{
  std::uint64_t base;
  std::int64_t nanoseconds;
};

class library
{
public:
  [[nodiscard]] virtual long version() const = 0;

  //! Appends each entry to `lines`, as this library's release prints it, for as long as the result lives.
  [[nodiscard]] virtual std::shared_ptr<void> listen(std::vector<std::string>& lines) const = 0;
  //! Starts a recorder with `gpu_times`. The result returns the times of its records and regions so far.
  [[nodiscard]] virtual std::function<std::vector<stamp>()> record_times() const = 0;

  virtual void record(cudaStream_t stream, cudaEvent_t event, const char* label) const = 0;
  virtual void wait(cudaStream_t stream, cudaEvent_t event) const                      = 0;
  //! Times an empty region with a stopwatch, and waits for it.
  virtual void time_region(cudaStream_t stream, const char* label) const = 0;
  //! Builds and submits a graph of one node.
  virtual void submit_graph(cudaStream_t stream, const char* label) const = 0;

  //! Makes `waiter` wait for `source` through a pool of its own, and returns how many events that pool has idle.
  virtual std::size_t join(cudaStream_t waiter, cudaStream_t source) const = 0;
  virtual void trim() const                                                = 0;

  //! The number of samples that `measure` took, when asked for that many.
  virtual std::size_t
  measure(cudaStream_t stream, const std::function<void(cudaStream_t)>& body, std::size_t samples) const = 0;

  //! Calls `work`, and returns the status of the `event_error` that it throws.
  virtual cudaError_t status_thrown_by(const std::function<void()>& work) const = 0;

protected:
  ~library() = default;
};

const library& earlier_library();
const library& current_library();
