#include <support/capture.h>
#include <support/driver.h>

#include <algorithm>
#include <vector>

namespace test
{
capture::capture(CUstream stream, CUstreamCaptureMode mode)
    : stream_(stream)
    , context_(context_of(stream))
{
  const context_scope scope{context_};
  CU_CALL(cuStreamBeginCapture, stream_, mode);
}

capture::~capture()
{
  const context_scope scope{context_};
  if (running_)
  {
    CU_TRY(cuStreamEndCapture, stream_, &graph_);
  }
  if (exec_ != nullptr)
  {
    CU_TRY(cuGraphExecDestroy, exec_);
  }
  if (graph_ != nullptr)
  {
    CU_TRY(cuGraphDestroy, graph_);
  }
}

bool capture::end()
{
  const context_scope scope{context_};
  running_ = false;
  return CU_TRY(cuStreamEndCapture, stream_, &graph_) == CUDA_SUCCESS;
}

CUgraph capture::graph() const
{
  return graph_;
}

std::size_t capture::count_nodes(CUgraphNodeType type) const
{
  std::size_t count = 0;
  CU_CALL(cuGraphGetNodes, graph_, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count != 0)
  {
    CU_CALL(cuGraphGetNodes, graph_, nodes.data(), &count);
  }
  return std::count_if(nodes.begin(), nodes.end(), [type](CUgraphNode node) {
    CUgraphNodeType found{};
    CU_CALL(cuGraphNodeGetType, node, &found);
    return found == type;
  });
}

std::size_t capture::count_edges() const
{
  auto* const get   = driver_function<CUresult(CUgraph, CUgraphNode*, CUgraphNode*, std::size_t*)>("cuGraphGetEdges");
  std::size_t count = 0;
  check_status(get(graph_, nullptr, nullptr, &count), "cuGraphGetEdges");
  return count;
}

void capture::replay()
{
  const context_scope scope{context_};
  if (exec_ == nullptr)
  {
    CU_CALL(cuGraphInstantiateWithFlags, &exec_, graph_, 0);
  }
  CU_CALL(cuGraphLaunch, exec_, stream_);
}
} // namespace test
