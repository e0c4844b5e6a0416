// Capturing a stream into a graph, and replaying it.
#pragma once

#include <cuda.h>

#include <cstddef>

namespace test
{
//! Captures from construction until `end()`, or its own end. It belongs to the thread that made it.
class capture
{
public:
  explicit capture(CUstream stream, CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL);
  capture(const capture&)            = delete;
  capture& operator=(const capture&) = delete;
  ~capture();

  //! Ends the capture, and tells whether it had survived. The members below need that.
  [[nodiscard]] bool end();

  [[nodiscard]] CUgraph graph() const;
  [[nodiscard]] std::size_t count_nodes(CUgraphNodeType type) const;
  [[nodiscard]] std::size_t count_edges() const;

  //! Launches the graph on the stream that was captured.
  void replay();

private:
  CUstream stream_;
  CUcontext context_;
  bool running_     = true;
  CUgraph graph_    = nullptr;
  CUgraphExec exec_ = nullptr;
};
} // namespace test
