// Owners of the library's private streams, of graphs, and of a stream capture in progress.

#pragma once

#include <cuda_events/detail/driver/scopes.h>

#include <atomic>
#include <memory>

CUDA_EVENTS_BEGIN_DETAIL

struct stream_deleter
{
  void operator()(cudaStream_t stream) const noexcept
  {
    driver::stream_destroy(stream);
  }
};

using owned_stream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, stream_deleter>;

struct graph_deleter
{
  void operator()(cudaGraph_t graph) const noexcept
  {
    const relaxed_capture_scope relaxed{std::nothrow};
    driver::graph_destroy(graph);
  }

  void operator()(cudaGraphExec_t instance) const noexcept
  {
    const relaxed_capture_scope relaxed{std::nothrow};
    driver::graph_exec_destroy(instance);
  }
};

using owned_graph      = std::unique_ptr<std::remove_pointer_t<cudaGraph_t>, graph_deleter>;
using owned_graph_exec = std::unique_ptr<std::remove_pointer_t<cudaGraphExec_t>, graph_deleter>;

// How many objects of stream_capture exist, on all threads.
inline std::atomic<int> own_captures{0};

// In thread-local mode, so that other threads are free to go on. A capture that is not ended is thrown away.
class stream_capture
{
public:
  CUDA_EVENTS_ABI stream_capture(cudaStream_t stream, const char* operation)
      : stream_capture(stream) // It is counted before it begins.
  {
    running_ = false;
    check_status(driver::capture_begin(stream, cudaStreamCaptureModeThreadLocal), operation);
    running_ = true;
  }

  // Takes over a capture that this thread has begun.
  explicit stream_capture(cudaStream_t capturing) noexcept
      : stream_(capturing)
  {
    ++own_captures;
  }

  stream_capture(const stream_capture&)            = delete;
  stream_capture& operator=(const stream_capture&) = delete;

  ~stream_capture()
  {
    if (owned_graph unfinished; running_)
    {
      static_cast<void>(end(unfinished));
    }
    --own_captures;
  }

  [[nodiscard]] result end(owned_graph& captured) noexcept
  {
    running_             = false;
    cudaGraph_t handle   = nullptr;
    const result outcome = driver::capture_end(stream_, &handle);
    captured.reset(outcome.status == cudaSuccess ? handle : nullptr);
    return outcome;
  }

private:
  cudaStream_t stream_;
  bool running_ = true;
};

CUDA_EVENTS_END_DETAIL
