#include "ordering.h"

#include "call_sites.h"
#include "footprints.h"
#include "host_watch.h"
#include "stream_gates.h"

#include <set>

namespace races
{
namespace
{

struct shared_events
{
  std::set<CUevent> handles;
};

bool is_shared(CUevent event)
{
  const locked_session locked;
  return immortal<shared_events>().handles.count(event) != 0;
}

// With the kernels checked first, a program that aborts over a wrong result has its finding already.
void after_waiting(id event)
{
  catch_up();
  host_knows(event);
  locked_session{}->checkpoint();
}

void event_completed(CUevent event, id record)
{
  if (is_shared(event))
  {
    emit(operation_kind::unseen_wait, host_stream);
  }
  after_waiting(record);
}

template <class Parameters>
after_call record(const Parameters& given, const api_call& call)
{
  const std::optional<stream_info> stream = running_stream(given.hStream, call);
  return stream ? on_success([&given, stream] { record_event(stream->number, given.hEvent, current_site()); })
                : after_call{};
}

// The stream is looked up afterwards, since the wait may make it join a capture.
template <class Parameters>
after_call wait(const Parameters& given, const api_call& call)
{
  return on_success([&given, call] {
    if (const std::optional<stream_info> stream = running_stream(given.hStream, call))
    {
      wait_event(stream->number, given.hEvent, current_site());
    }
  });
}

id context_number(CUcontext context, const api_call& call)
{
  return id_of(parent_context(context != nullptr ? context : call.context));
}

id context_number(CUgreenCtx green, const api_call& call)
{
  CUcontext context = nullptr;
  driver.cuCtxFromGreenCtx(&context, green);
  return context_number(context, call);
}

template <operation_kind Kind, class Parameters>
after_call for_context(const Parameters& given, const api_call& call)
{
  return on_success([&given, call] {
    operation op = make_operation(Kind, 0, id_of(given.hEvent), current_site());
    op.context   = context_number(given.hCtx, call);
    emit(std::move(op));
  });
}

after_call synchronize_event(const cuEventSynchronize_params& given, const api_call&)
{
  return on_success(
    [&given, record = model_event::copy_of(id_of(given.hEvent))] { event_completed(given.hEvent, record->get()); });
}

after_call query_event(const cuEventQuery_params& given, const api_call&)
{
  return on_success([&given] { event_completed(given.hEvent, id_of(given.hEvent)); });
}

template <class Parameters>
after_call elapsed_time(const Parameters& given, const api_call&)
{
  return on_success([&given] {
    after_waiting(id_of(given.hEnd));
    host_knows(id_of(given.hStart));
  });
}

template <class Parameters>
after_call synchronize_stream(const Parameters& given, const api_call& call)
{
  const std::optional<stream_info> stream = running_stream(given.hStream, call);
  return stream ? wait_for(model_event::after_stream(stream->number)) : after_call{};
}

// A query that fails is not told to the model, as there may be millions.
template <class Parameters>
after_call query_stream(const Parameters& given, const api_call& call)
{
  return on_success([&given, call] {
    if (const std::optional<stream_info> stream = running_stream(given.hStream, call))
    {
      after_waiting(model_event::after_stream(stream->number)->get());
    }
  });
}

after_call synchronize_context(const cuCtxSynchronize_v2_params& given, const api_call& call)
{
  return wait_for(model_event::after_context(context_number(given.ctx, call)));
}

after_call synchronize_current_context(void*, const api_call& call)
{
  return synchronize_context({nullptr}, call);
}

template <class Parameters>
after_call destroy_event(const Parameters& given, const api_call&)
{
  const locked_session locked;
  immortal<shared_events>().handles.erase(given.hEvent);
  emit(operation_kind::destroy_event, 0, id_of(given.hEvent));
  return {};
}

void share(CUevent event)
{
  const locked_session locked;
  immortal<shared_events>().handles.insert(event);
  count_unchecked("ipc");
}

after_call export_event(const cuIpcGetEventHandle_params& given, const api_call&)
{
  return on_success([&given] { share(given.event); });
}

after_call import_event(const cuIpcOpenEventHandle_params& given, const api_call&)
{
  return on_success([&given] { share(*given.phEvent); });
}

template <bool Signals, class Parameters>
after_call use_semaphores(const Parameters& given, const api_call& call)
{
  if (const std::optional<stream_info> stream = running_stream(given.stream, call))
  {
    Signals ? signal_unseen(stream->number) : emit(operation_kind::unseen_wait, stream->number);
    count_unchecked("external_semaphores");
  }
  return {};
}

after_call keep_reader_out()
{
  return [pause = std::make_shared<std::unique_lock<std::timed_mutex>>(pause_reading())](bool) {};
}

after_call destroy_context(void*, const api_call&)
{
  drain();
  return keep_reader_out();
}

// This is seldom the last reference, so it does not wait for running kernels.
after_call release_context(void*, const api_call&)
{
  catch_up();
  return keep_reader_out();
}

} // namespace

void host_knows(id event)
{
  notice_opened_gates();
  end_watches_before(event);
  emit(operation_kind::host_wait, 0, event);
}

after_call wait_for(std::shared_ptr<model_event> event)
{
  return on_success([event = std::move(event)] { after_waiting(event->get()); });
}

void record_event(id stream, CUevent event, id site)
{
  emit(operation_kind::record, stream, id_of(event), site);
  if (is_shared(event))
  {
    signal_unseen(stream);
  }
}

void wait_event(id stream, CUevent event, id site)
{
  emit(operation_kind::wait, stream, id_of(event), site);
  if (is_shared(event))
  {
    emit(operation_kind::unseen_wait, stream);
  }
}

void signal_unseen(id stream)
{
  drop_watches_before(stream);
  emit(operation_kind::unseen_signal, stream);
}

void context_destroyed(CUcontext context)
{
  forget_footprints_of(context);
  forget_polled_words_of(context);
  drop_all_watches(); // Its pinned memory goes with it.
  emit(operation_kind::host_wait, 0, model_event::after_context(id_of(context))->get());
  forget_streams_of(context);
}

void watch_ordering()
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
  on_api(SANITIZER_CBID_DRIVER_API_cuCtxSynchronize, false, synchronize_current_context);
  RACES_ON(cuEventDestroy, destroy_event);
  RACES_ON(cuEventDestroy_v2, destroy_event);
  RACES_ON(cuIpcGetEventHandle, export_event);
  RACES_ON(cuIpcOpenEventHandle, import_event);
  RACES_ON_BOTH(cuSignalExternalSemaphoresAsync, ptsz, use_semaphores<true>);
  RACES_ON_BOTH(cuWaitExternalSemaphoresAsync, ptsz, use_semaphores<false>);
  for (const auto call : {SANITIZER_CBID_DRIVER_API_cuCtxDestroy,
                          SANITIZER_CBID_DRIVER_API_cuCtxDestroy_v2,
                          SANITIZER_CBID_DRIVER_API_cuDevicePrimaryCtxReset,
                          SANITIZER_CBID_DRIVER_API_cuDevicePrimaryCtxReset_v2})
  {
    on_api(call, false, destroy_context);
  }
  on_api(SANITIZER_CBID_DRIVER_API_cuDevicePrimaryCtxRelease, false, release_context);
  on_api(SANITIZER_CBID_DRIVER_API_cuDevicePrimaryCtxRelease_v2, false, release_context);
}

} // namespace races
