// Streams, events, values in memory and host functions.

#include "streams.h"

#include "memory.h"

namespace scripted
{
namespace
{

bool satisfies(std::uint32_t word, std::uint32_t value, unsigned flags)
{
  switch (flags & 3U)
  {
    case CU_STREAM_WAIT_VALUE_GEQ:
      return static_cast<std::int32_t>(word - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
      return word == value;
    case CU_STREAM_WAIT_VALUE_AND:
      return (word & value) != 0;
    default:
      return ~(word | value) != 0;
  }
}

template <class Parameters>
void submit_value(CUstreamBatchMemOpType type, const Parameters& given)
{
  operation content{CU_GRAPH_NODE_TYPE_BATCH_MEM_OP};
  content.value.waitValue = {type, given.addr, {given.value}, given.flags, 0}; // A write has the same members.
  require(kind_of(given.addr) != memory_kind::pageable);
  if (CUstream_st& stream = stream_of(given.stream); !capture(stream, content))
  {
    append(stream, value_action(content.value));
  }
}

const work_ptr& recorded_work(CUevent event)
{
  require(!event->captured.capture, CUDA_ERROR_CAPTURED_EVENT);
  refuse_during_global_capture();
  return event->recorded;
}

} // namespace

CUstream_st& stream_of(CUstream handle)
{
  if (handle == nullptr || handle == CU_STREAM_LEGACY)
  {
    return required_context()->legacy;
  }
  if (handle == CU_STREAM_PER_THREAD)
  {
    CUcontext context = required_context();
    return context->per_thread.try_emplace(std::this_thread::get_id(), CUstream_st{context}).first->second;
  }
  return *handle;
}

work_ptr append(CUstream_st& stream, action task, std::vector<work_ptr> also)
{
  CUctx_st& context    = *stream.context;
  const bool is_legacy = &stream == &context.legacy;
  const bool blocks    = !is_legacy && (stream.flags & CU_STREAM_NON_BLOCKING) == 0;
  also.push_back(stream.last);
  if (is_legacy)
  {
    also.insert(also.end(), context.ahead_of_legacy.begin(), context.ahead_of_legacy.end());
    context.ahead_of_legacy.clear();
  }
  if (blocks)
  {
    also.push_back(context.legacy.last);
  }
  stream.last = enqueue(&context, std::move(also), std::move(task));
  if (blocks)
  {
    context.ahead_of_legacy.push_back(stream.last);
  }
  return stream.last;
}

void announce_event(Sanitizer_CallbackId what, CUevent event, CUstream_st& stream)
{
  const Sanitizer_EventData data{event, stream.context, nullptr, &stream, nullptr};
  deliver(SANITIZER_CB_DOMAIN_EVENTS, what, &data);
}

action value_action(const CUstreamBatchMemOpParams& given)
{
  const auto& use  = given.waitValue;
  auto* const word = reinterpret_cast<volatile std::uint32_t*>(gpu_view(use.address));
  if (given.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32)
  {
    return {[=] { return satisfies(*word, use.value, use.flags); }};
  }
  const auto write = [=] {
    *word = use.value;
    return true;
  };
  return {write, kind_of(use.address) == memory_kind::pinned};
}

SCRIPTED_FUNCTION(cuStreamCreate)
{
  *given.phStream = new CUstream_st{required_context(), given.Flags};
}

SCRIPTED_FUNCTION(cuStreamCreateWithPriority)
{
  *given.phStream = new CUstream_st{required_context(), given.flags};
}

SCRIPTED_FUNCTION(cuStreamDestroy)
{
  delete &running(given.hStream);
}

SCRIPTED_FUNCTION(cuStreamGetCtx)
{
  *given.pctx = stream_of(given.hStream).context;
}

SCRIPTED_FUNCTION(cuStreamGetFlags)
{
  *given.flags = running(given.hStream).flags;
}

SCRIPTED_FUNCTION(cuStreamQuery)
{
  refuse_during_global_capture();
  require(is_done(append(running(given.hStream))), CUDA_ERROR_NOT_READY);
}

SCRIPTED_FUNCTION(cuStreamSynchronize)
{
  refuse_during_global_capture();
  wait_for(append(running(given.hStream)));
}

SCRIPTED_FUNCTION(cuEventCreate)
{
  required_context();
  *given.phEvent = new CUevent_st;
}

SCRIPTED_FUNCTION(cuEventDestroy)
{
  delete given.hEvent;
}

SCRIPTED_FUNCTION(cuEventRecord)
{
  CUstream_st& stream    = stream_of(given.hStream);
  given.hEvent->captured = stream.captured;
  if (!stream.captured.capture)
  {
    announce_event(SANITIZER_CBID_EVENTS_RECORD, given.hEvent, stream);
    given.hEvent->recorded = append(stream);
  }
}

SCRIPTED_FUNCTION(cuStreamWaitEvent)
{
  CUstream_st& stream = stream_of(given.hStream);
  if (given.hEvent->captured.capture)
  {
    join_capture(stream, given.hEvent->captured);
    return;
  }
  require(!stream.captured.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  announce_event(SANITIZER_CBID_EVENTS_STREAM_WAIT, given.hEvent, stream);
  append(stream, {}, {given.hEvent->recorded});
}

SCRIPTED_FUNCTION(cuEventQuery)
{
  require(is_done(recorded_work(given.hEvent)), CUDA_ERROR_NOT_READY);
}

SCRIPTED_FUNCTION(cuEventSynchronize)
{
  wait_for(recorded_work(given.hEvent));
}

SCRIPTED_FUNCTION(cuEventElapsedTime)
{
  require(recorded_work(given.hStart) && recorded_work(given.hEnd), CUDA_ERROR_INVALID_HANDLE);
  require(is_done(given.hStart->recorded) && is_done(given.hEnd->recorded), CUDA_ERROR_NOT_READY);
  *given.pMilliseconds = 0;
}

SCRIPTED_FUNCTION(cuStreamWaitValue32)
{
  submit_value(CU_STREAM_MEM_OP_WAIT_VALUE_32, given);
}

SCRIPTED_FUNCTION(cuStreamWriteValue32)
{
  submit_value(CU_STREAM_MEM_OP_WRITE_VALUE_32, given);
}

SCRIPTED_FUNCTION(cuLaunchHostFunc)
{
  operation content{CU_GRAPH_NODE_TYPE_HOST};
  content.host = {given.fn, given.userData};
  if (CUstream_st& stream = stream_of(given.hStream); !capture(stream, content))
  {
    append(stream, call_on_host(given.fn, given.userData));
  }
}

} // namespace scripted
