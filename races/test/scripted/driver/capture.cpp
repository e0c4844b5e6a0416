// Stream capture, with the rules by which a careless tool would invalidate the program's.

#include "graphs.h"
#include "streams.h"

#include <algorithm>
#include <set>
#include <utility>

namespace scripted
{
namespace
{

using open_captures = std::set<stream_capture*>;

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

[[noreturn]] void invalidate(stream_capture& open)
{
  open.invalidated = true;
  throw CUresult{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED};
}

CUstreamCaptureStatus status_of(const CUstream_st& stream)
{
  if (!stream.captured.capture)
  {
    return CU_STREAM_CAPTURE_STATUS_NONE;
  }
  return stream.captured.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

// Whether every node comes before the end of the stream that began the capture.
bool is_joined(const capture_point& end)
{
  std::set<CUgraphNode> followed{end.nodes.begin(), end.nodes.end()};
  for (const auto& node : end.capture->graph->nodes)
  {
    followed.insert(node->after.begin(), node->after.end());
  }
  return followed.size() == end.capture->graph->nodes.size();
}

} // namespace

CUstream_st& running(CUstream handle)
{
  CUstream_st& stream = stream_of(handle);
  if (stream.captured.capture)
  {
    invalidate(*stream.captured.capture);
  }
  return stream;
}

void refuse_during_global_capture()
{
  for (stream_capture* const open : global<open_captures>())
  {
    if (open->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
    {
      invalidate(*open);
    }
  }
}

bool capture(CUstream_st& stream, const operation& content)
{
  auto& [open, nodes] = stream.captured;
  if (open)
  {
    require(!open->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    nodes = {add_node(*open->graph, content, nodes)};
  }
  return open != nullptr;
}

void join_capture(CUstream_st& stream, const capture_point& place)
{
  auto& [open, nodes] = stream.captured;
  require(global<open_captures>().count(place.capture.get()) != 0);
  if (!open)
  {
    open = place.capture;
    open->streams.push_back(&stream);
  }
  require(open == place.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  for (CUgraphNode node : place.nodes)
  {
    if (std::find(nodes.begin(), nodes.end(), node) == nodes.end())
    {
      nodes.push_back(node);
    }
  }
}

SCRIPTED_FUNCTION(cuStreamBeginCapture)
{
  CUstream_st& stream = running(given.hStream);
  require(&stream != &stream.context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  stream.captured.capture =
    std::make_shared<stream_capture>(stream_capture{new CUgraph_st, &stream, given.mode, {&stream}});
  global<open_captures>().insert(stream.captured.capture.get());
}

SCRIPTED_FUNCTION(cuStreamEndCapture)
{
  CUstream_st& stream     = stream_of(given.hStream);
  const capture_point end = stream.captured;
  require(end.capture && end.capture->origin == &stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  global<open_captures>().erase(end.capture.get());
  for (CUstream member : end.capture->streams)
  {
    member->captured = {};
  }
  require(!end.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  require(is_joined(end), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  *given.phGraph = end.capture->graph;
}

SCRIPTED_FUNCTION(cuStreamIsCapturing)
{
  *given.captureStatus = status_of(stream_of(given.hStream));
}

SCRIPTED_FUNCTION(cuStreamGetCaptureInfo)
{
  const CUstream_st& stream = stream_of(given.hStream);
  const auto answer         = [](auto* place, auto value) {
    if (place != nullptr)
    {
      *place = value;
    }
  };
  answer(given.captureStatus_out, status_of(stream));
  if (const auto& [open, nodes] = stream.captured; open)
  {
    answer(given.id_out, reinterpret_cast<cuuint64_t>(open.get()));
    answer(given.graph_out, open->graph);
    answer(given.dependencies_out, nodes.data());
    answer(given.edgeData_out, nullptr);
    answer(given.numDependencies_out, nodes.size());
  }
}

SCRIPTED_FUNCTION(cuThreadExchangeStreamCaptureMode)
{
  std::swap(*given.mode, thread_mode);
}

} // namespace scripted
