#include "ordering_calls.h"

namespace races
{
namespace
{

bool is_shared(collector& tool, CUevent event)
{
  const auto lock = tool.session.lock();
  return tool.shared_events.count(event) != 0;
}

void event_completed(collector& tool, CUevent event, id record)
{
  if (is_shared(tool, event))
  {
    tool.session.emit(operation_kind::unseen_wait, host_stream);
  }
  tool.host.after_waiting(record);
}

template <class Parameters>
after_call record(collector& tool, const Parameters& given, const api_call& call)
{
  const std::optional<stream_info> stream = tool.streams.running(given.hStream, call);
  if (!stream)
  {
    return {};
  }
  return on_success([&, stream] {
    record_event(tool, stream->number, given.hEvent, tool.sites.current());
    tool.libraries.add_record(given.hEvent);
  });
}

// The stream is looked up afterwards, since the wait may make it join a capture.
template <class Parameters>
after_call wait(collector& tool, const Parameters& given, const api_call& call)
{
  return on_success([&, call] {
    if (const std::optional<stream_info> stream = tool.streams.running(given.hStream, call))
    {
      wait_event(tool, stream->number, given.hEvent, tool.sites.current());
      tool.libraries.add_wait(stream->number);
    }
  });
}

id context_number(collector& tool, CUcontext context, const api_call& call)
{
  return id_of(tool.streams.parent_context(context != nullptr ? context : call.context));
}

id context_number(collector& tool, CUgreenCtx green, const api_call& call)
{
  CUcontext context = nullptr;
  tool.driver.cuCtxFromGreenCtx(&context, green);
  return context_number(tool, context, call);
}

template <operation_kind Kind, class Parameters>
after_call for_context(collector& tool, const Parameters& given, const api_call& call)
{
  return on_success([&, call] {
    operation op = make_operation(Kind, 0, id_of(given.hEvent), tool.sites.current());
    op.context   = context_number(tool, given.hCtx, call);
    tool.session.emit(std::move(op));
  });
}

after_call synchronize_event(collector& tool, const cuEventSynchronize_params& given, const api_call&)
{
  return on_success(
    [&, record = tool.session.copy_event(id_of(given.hEvent))] { event_completed(tool, given.hEvent, *record); });
}

after_call query_event(collector& tool, const cuEventQuery_params& given, const api_call&)
{
  return on_success([&] {
    if (!tool.libraries.add_query(given.hEvent))
    {
      event_completed(tool, given.hEvent, id_of(given.hEvent));
    }
  });
}

template <class Parameters>
after_call elapsed_time(collector& tool, const Parameters& given, const api_call&)
{
  return on_success([&] {
    if (!tool.libraries.add_query(given.hEnd))
    {
      tool.host.after_waiting(id_of(given.hEnd));
      tool.host.learn(id_of(given.hStart));
    }
  });
}

template <class Parameters>
after_call synchronize_stream(collector& tool, const Parameters& given, const api_call& call)
{
  const std::optional<stream_info> stream = tool.streams.running(given.hStream, call);
  return stream ? wait_for(tool, tool.session.event_after_stream(stream->number)) : after_call{};
}

// A query that fails is not told to the model, as there may be millions.
template <class Parameters>
after_call query_stream(collector& tool, const Parameters& given, const api_call& call)
{
  return on_success([&, call] {
    if (const std::optional<stream_info> stream = tool.streams.running(given.hStream, call))
    {
      tool.host.after_waiting(*tool.session.event_after_stream(stream->number));
    }
  });
}

after_call synchronize_context(collector& tool, const cuCtxSynchronize_v2_params& given, const api_call& call)
{
  return wait_for(tool, tool.session.event_after_context(context_number(tool, given.ctx, call)));
}

after_call synchronize_current_context(collector& tool, void*, const api_call& call)
{
  return synchronize_context(tool, {nullptr}, call);
}

template <class Parameters>
after_call destroy_event(collector& tool, const Parameters& given, const api_call&)
{
  const auto lock = tool.session.lock();
  tool.shared_events.erase(given.hEvent);
  tool.libraries.forget(given.hEvent);
  tool.session.emit(operation_kind::destroy_event, 0, id_of(given.hEvent));
  return {};
}

void share(collector& tool, CUevent event)
{
  const id site   = tool.sites.current();
  const auto lock = tool.session.lock();
  tool.shared_events.insert(event);
  tool.session.count_unchecked(reason::ipc, 1, site);
}

after_call export_event(collector& tool, const cuIpcGetEventHandle_params& given, const api_call&)
{
  return on_success([&] { share(tool, given.event); });
}

after_call import_event(collector& tool, const cuIpcOpenEventHandle_params& given, const api_call&)
{
  return on_success([&] { share(tool, *given.phEvent); });
}

template <bool Signals, class Parameters>
after_call use_semaphores(collector& tool, const Parameters& given, const api_call& call)
{
  if (const std::optional<stream_info> stream = tool.streams.running(given.stream, call))
  {
    if constexpr (Signals)
    {
      signal_unseen(tool, stream->number);
    }
    else
    {
      tool.session.emit(operation_kind::unseen_wait, stream->number);
    }
    tool.session.count_unchecked(reason::external_semaphores, 1, tool.sites.current());
  }
  return {};
}

template <class Parameters>
after_call destroy_stream(collector& tool, const Parameters& given, const api_call&)
{
  tool.streams.forget(given.hStream);
  return {};
}

after_call keep_reader_out(collector& tool)
{
  return [pause = std::make_shared<std::unique_lock<std::timed_mutex>>(tool.reader.pause_reading())](bool) {};
}

after_call destroy_context(collector& tool, void*, const api_call&)
{
  tool.reader.drain();
  return keep_reader_out(tool);
}

// This is seldom the last reference, so it does not wait for running kernels.
after_call release_context(collector& tool, void*, const api_call&)
{
  tool.reader.catch_up();
  return keep_reader_out(tool);
}

} // namespace

after_call wait_for(collector& tool, model_event event)
{
  return on_success([&tool, event = std::move(event)] { tool.host.after_waiting(*event); });
}

void record_event(collector& tool, id stream, CUevent event, id site)
{
  tool.session.emit(operation_kind::record, stream, id_of(event), site);
  if (is_shared(tool, event))
  {
    signal_unseen(tool, stream);
  }
}

void wait_event(collector& tool, id stream, CUevent event, id site)
{
  tool.session.emit(operation_kind::wait, stream, id_of(event), site);
  if (is_shared(tool, event))
  {
    tool.session.emit(operation_kind::unseen_wait, stream);
  }
}

void signal_unseen(collector& tool, id stream)
{
  tool.watch.drop_watches_before(*tool.session.event_after_stream(stream));
  tool.session.emit(operation_kind::unseen_signal, stream);
}

void context_destroyed(collector& tool, CUcontext context)
{
  tool.reader.forget(context);
  tool.host.forget_words_of(context);
  tool.watch.drop_watches_in(everywhere); // Its pinned memory goes with it.
  tool.flags.forget(everywhere);
  tool.kernels.give_up_all();
  tool.session.emit(operation_kind::host_wait, 0, *tool.session.event_after_context(id_of(context)));
  tool.streams.forget(context);
}

void add_ordering_handlers(call_table& table)
{
  RACES_ON_BOTH(cuEventRecord, ptsz, record);
  RACES_ON_BOTH(cuEventRecordWithFlags, ptsz, record);
  RACES_ON_BOTH(cuStreamWaitEvent, ptsz, wait);
  RACES_ON(cuCtxRecordEvent, for_context<operation_kind::record_context>);
  RACES_ON(cuGreenCtxRecordEvent, for_context<operation_kind::record_context>);
  RACES_ON(cuCtxWaitEvent, for_context<operation_kind::context_wait>);
  RACES_ON(cuGreenCtxWaitEvent, for_context<operation_kind::context_wait>);
  RACES_ON(cuEventSynchronize, synchronize_event);
  RACES_ON(cuEventQuery, query_event);
  RACES_ON(cuEventElapsedTime, elapsed_time);
  RACES_ON(cuEventElapsedTime_v2, elapsed_time);
  RACES_ON_BOTH(cuStreamSynchronize, ptsz, synchronize_stream);
  RACES_ON_BOTH(cuStreamQuery, ptsz, query_stream);
  RACES_ON(cuCtxSynchronize_v2, synchronize_context);
  table.add(SANITIZER_CBID_DRIVER_API_cuCtxSynchronize, false, synchronize_current_context);
  RACES_ON(cuEventDestroy, destroy_event);
  RACES_ON(cuEventDestroy_v2, destroy_event);
  RACES_ON(cuStreamDestroy, destroy_stream);
  RACES_ON(cuStreamDestroy_v2, destroy_stream);
  RACES_ON(cuIpcGetEventHandle, export_event);
  RACES_ON(cuIpcOpenEventHandle, import_event);
  RACES_ON_BOTH(cuSignalExternalSemaphoresAsync, ptsz, use_semaphores<true>);
  RACES_ON_BOTH(cuWaitExternalSemaphoresAsync, ptsz, use_semaphores<false>);
  for (const auto call : {SANITIZER_CBID_DRIVER_API_cuCtxDestroy,
                          SANITIZER_CBID_DRIVER_API_cuCtxDestroy_v2,
                          SANITIZER_CBID_DRIVER_API_cuDevicePrimaryCtxReset,
                          SANITIZER_CBID_DRIVER_API_cuDevicePrimaryCtxReset_v2})
  {
    table.add(call, false, destroy_context);
  }
  table.add(SANITIZER_CBID_DRIVER_API_cuDevicePrimaryCtxRelease, false, release_context);
  table.add(SANITIZER_CBID_DRIVER_API_cuDevicePrimaryCtxRelease_v2, false, release_context);
}

} // namespace races
