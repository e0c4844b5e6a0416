// Stream capture: what it allows, what invalidates it, and how streams join it.
#include "entry.h"

#include <utility>

namespace sim
{
namespace
{
//! The capture, if any, that work on this stream would be implicitly ordered with.
std::shared_ptr<capture> implicit_capture(stream& s)
{
  if (&s == s.owner->legacy.get())
  {
    for (const auto& other : streams_of(*s.owner))
    {
      if (other->capturing && other->flags != CU_STREAM_NON_BLOCKING)
      {
        return other->capturing;
      }
    }
  }
  return nullptr;
}

bool contains(const std::vector<node*>& nodes, const node* wanted)
{
  return std::find(nodes.begin(), nodes.end(), wanted) != nodes.end();
}

//! Whether the stream that began the capture has waited for all of it.
bool joined(const capture& c)
{
  std::vector<node*> reached = c.streams.front()->tips;
  for (auto n = c.result->nodes.rbegin(); n != c.result->nodes.rend(); ++n)
  {
    if (!contains(reached, n->get()))
    {
      return false;
    }
    reached.insert(reached.end(), (*n)->after.begin(), (*n)->after.end());
  }
  return true;
}

void begin_capture(CUstream handle, CUstreamCaptureMode mode)
{
  const auto s = find_stream(handle);
  require(s != s->owner->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!s->capturing, CUDA_ERROR_ILLEGAL_STATE);
  s->capturing          = state().captures.emplace_back(std::make_shared<capture>());
  s->capturing->id      = ++state().last_id;
  s->capturing->mode    = mode;
  s->capturing->thread  = this_thread().id;
  s->capturing->result  = make<graph>();
  s->capturing->streams = {s};
}

CUresult end_capture(CUstream handle, CUgraph* out)
{
  const auto s = find_stream(handle);
  const auto c = s->capturing;
  require(c != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  if (c->streams.front() != s)
  {
    invalidate(*c, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  }
  CUresult status = joined(*c) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  if (c->mode != CU_STREAM_CAPTURE_MODE_RELAXED && c->thread != this_thread().id)
  {
    status = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  }
  if (!c->valid)
  {
    status = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  }
  c->ended = true;
  for (const auto& member : std::exchange(c->streams, {}))
  {
    member->capturing = nullptr;
    member->tips.clear();
  }
  auto& running = state().captures;
  running.erase(std::find(running.begin(), running.end(), c));
  const auto result = std::move(c->result);
  give(out, *result);
  if (status != CUDA_SUCCESS)
  {
    destroy_graph(*result);
    *out = nullptr;
  }
  return status;
}

CUstreamCaptureStatus capture_status(stream& s)
{
  require(!implicit_capture(s), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!s.capturing)
  {
    return CU_STREAM_CAPTURE_STATUS_NONE;
  }
  return s.capturing->valid ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_INVALIDATED;
}

void forbid_implicit_capture(stream& s)
{
  if (const auto c = implicit_capture(s))
  {
    invalidate(*c, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
}
} // namespace

void invalidate(capture& broken, CUresult status)
{
  broken.valid = false;
  throw status;
}

void forbid_in_capture(const stream& s)
{
  if (s.capturing)
  {
    invalidate(*s.capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

void potentially_unsafe()
{
  const thread_state& caller = this_thread();
  bool allowed               = true;
  for (const auto& c : state().captures)
  {
    const bool own     = c->thread == caller.id && c->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    const bool foreign = c->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && caller.capture_mode == c->mode;
    if (caller.capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED && (own || foreign))
    {
      allowed = c->valid = false;
    }
  }
  require(allowed, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

std::shared_ptr<stream> stream_for_work(CUstream handle)
{
  auto s = find_stream(handle);
  require_healthy(*s->owner);
  forbid_implicit_capture(*s);
  require(!s->capturing || s->capturing->valid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return s;
}

void submit(stream& s, CUgraphNodeType type, std::function<void(stream&)> launch, void* subject)
{
  if (s.capturing)
  {
    node& added   = add_node(*s.capturing->result, s.tips, type, std::move(launch));
    added.subject = subject;
    s.tips        = {&added};
  }
  else if (type == CU_GRAPH_NODE_TYPE_HOST)
  {
    launch(s);
  }
  else
  {
    take_place(s, type, launch);
  }
}

void wait_for_captured(stream& s, const event& e)
{
  require(!e.captured->ended);
  if (&s == s.owner->legacy.get())
  {
    invalidate(*e.captured, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  if (!s.capturing)
  {
    s.capturing = e.captured;
    s.capturing->streams.push_back(s.shared_from_this());
  }
  if (s.capturing != e.captured)
  {
    e.captured->valid = false;
    invalidate(*s.capturing, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  for (node* tip : e.tips)
  {
    if (!contains(s.tips, tip))
    {
      s.tips.push_back(tip);
    }
  }
}

void serve_capture()
{
  serve("cuStreamBeginCapture", [](CUstream handle, CUstreamCaptureMode mode) { begin_capture(handle, mode); });
  serve("cuStreamEndCapture", [](CUstream handle, CUgraph* out) { return end_capture(handle, out); });
  serve("cuStreamIsCapturing",
        [](CUstream handle, CUstreamCaptureStatus* status) { *status = capture_status(*find_stream(handle)); });
  serve("cuStreamGetCaptureInfo",
        [](CUstream handle,
           CUstreamCaptureStatus* status,
           cuuint64_t* id,
           CUgraph* g,
           const CUgraphNode** tips,
           std::size_t* count) {
          const auto s = find_stream(handle);
          *status      = capture_status(*s);
          require(tips == nullptr && count == nullptr, CUDA_ERROR_NOT_SUPPORTED);
          if (s->capturing && id != nullptr)
          {
            *id = s->capturing->id;
          }
          if (s->capturing && g != nullptr)
          {
            give(g, *s->capturing->result);
          }
        });
  serve("cuThreadExchangeStreamCaptureMode",
        [](CUstreamCaptureMode* mode) { std::swap(*mode, this_thread().capture_mode); });
}
} // namespace sim
