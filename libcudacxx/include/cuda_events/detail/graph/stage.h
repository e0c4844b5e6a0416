// Captures a callable into a graph of its own, which is to become one node of another.

#pragma once

#include <cuda_events/detail/driver/stream_calls.h>
#include <cuda_events/detail/driver/stream_capture.h>
#include <cuda_events/detail/graph/traced.h>

#include <memory>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr const char* capturing_stage = "capture a callable as a graph node";

// Capturing straight into the parent would leave half a stage there when the callable throws. The stream is the stage's
// own, so that no stream of the user's is ever left capturing, and other threads are free to go on.
class stage_capture
{
public:
  CUDA_EVENTS_ABI explicit stage_capture(context owner)
      : stream_(create_stream(owner, 0))
      , capture_(identified(stream()), capturing_stage)
  {}

  [[nodiscard]] cudaStream_t stream() const noexcept
  {
    return stream_.get();
  }

  // What was captured; null if nothing was.
  [[nodiscard]] CUDA_EVENTS_ABI owned_graph finish()
  {
    owned_graph captured;
    const result outcome = capture_.end(captured);
    if (outcome.status != cudaSuccess)
    {
      fail(outcome, capturing_stage, cause_of(outcome.status));
    }
    const std::vector<cudaGraphNode_t> nodes = nodes_of(captured.get(), capturing_stage);
    for (cudaGraphNode_t node : nodes)
    {
      require_nestable(type_of(node, capturing_stage));
    }
    return nodes.empty() ? nullptr : std::move(captured);
  }

private:
  // Tells the tracer of the stream while it can still be told from the last stream with this handle.
  CUDA_EVENTS_ABI static cudaStream_t identified(cudaStream_t stream)
  {
    if (tracer* const sink = active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      sink->identify(trace_place{stream});
    }
    return stream;
  }

  static const char* cause_of(cudaError_t status) noexcept
  {
    switch (status)
    {
      case cudaErrorStreamCaptureInvalidated:
        return "the callable did what a capture forbids, such as to synchronise, query or allocate; the graph is "
               "unchanged";
      case cudaErrorStreamCaptureUnjoined:
        return "the callable forked to another stream and did not join it again; the graph is unchanged";
      default:
        return nullptr;
    }
  }

  // The driver would object later, at instantiation, or not say why.
  CUDA_EVENTS_ABI static void require_nestable(int type)
  {
    constexpr int conditional = 13; // From CUDA 12.3.
    if (type == cudaGraphNodeTypeEventRecord || type == cudaGraphNodeTypeWaitEvent)
    {
      refuse(cudaErrorNotSupported,
             capturing_stage,
             "the callable records or waits for an external event, which a child graph cannot hold; use add_record or "
             "add_wait between two calls of add");
    }
    if (type == cudaGraphNodeTypeMemAlloc || type == cudaGraphNodeTypeMemFree || type == conditional)
    {
      refuse(cudaErrorNotSupported,
             capturing_stage,
             "the callable allocates or frees memory or adds a conditional node, which a child graph cannot hold");
    }
  }

  owned_stream stream_;
  stream_capture capture_;
};

CUDA_EVENTS_END_DETAIL
