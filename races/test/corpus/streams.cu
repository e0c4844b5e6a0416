// Order that the GPU keeps: events, default streams, contexts and waits on a word of memory.

#include <thread>

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
bool record_too_early(bool mended)
{
  const fixture f;
  const auto filled = new_event();
  check(cudaEventRecord(filled, f.first));
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: record_too_early
  if (mended)
  {
    check(cudaEventRecord(filled, f.first));
  }
  check(cudaStreamWaitEvent(f.second, filled));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: record_too_early
  return device_holds(f.result, 1);
}

bool wait_before_record(bool mended)
{
  const fixture f;
  const auto filled = new_event();
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: wait_before_record
  check(cudaStreamWaitEvent(f.second, filled));
  check(cudaEventRecord(filled, f.first));
  if (mended)
  {
    check(cudaStreamWaitEvent(f.second, filled));
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: wait_before_record
  return device_holds(f.result, 1);
}

//! A wait is bound to the record before it, so the event may be used again after the wait, but not before.
bool event_reused(bool mended)
{
  const fixture f;
  const auto idle  = new_stream();
  const auto event = new_event();
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: event_reused
  check(cudaEventRecord(event, f.first));
  if (!mended)
  {
    check(cudaEventRecord(event, idle));
  }
  check(cudaStreamWaitEvent(f.second, event));
  check(cudaEventRecord(event, idle));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: event_reused
  return device_holds(f.result, 1);
}

//! Order passes through a third stream only if that stream waits first.
bool chain_of_waits(bool mended)
{
  const fixture f;
  const auto between = new_stream();
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: chain_of_waits
  wait_for(f.second, between);
  wait_for(between, f.first);
  if (mended)
  {
    wait_for(f.second, between);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: chain_of_waits
  return device_holds(f.result, 1);
}

bool legacy_then_stream(bool mended)
{
  const fixture f;
  const auto stream = new_stream(mended ? cudaStreamDefault : cudaStreamNonBlocking);
  fill<<<blocks, threads>>>(f.data, 1); // race: legacy_then_stream
  copy<<<blocks, threads, 0, stream>>>(f.result, f.data); // race: legacy_then_stream
  return device_holds(f.result, 1);
}

bool stream_then_legacy(bool mended)
{
  const fixture f;
  const auto stream = new_stream(mended ? cudaStreamDefault : cudaStreamNonBlocking);
  fill<<<blocks, threads, 0, stream>>>(f.data, 1); // race: stream_then_legacy
  copy<<<blocks, threads>>>(f.result, f.data); // race: stream_then_legacy
  return device_holds(f.result, 1);
}

//! Two blocking streams are ordered only by work on the legacy stream between them.
bool blocking_streams(bool mended)
{
  const fixture f;
  const auto producer  = new_stream(cudaStreamDefault);
  const auto consumer  = new_stream(cudaStreamDefault);
  int* const unrelated = device_ints(0);
  fill<<<blocks, threads, 0, producer>>>(f.data, 1); // race: blocking_streams
  fill<<<blocks, threads, 0, mended ? cudaStreamLegacy : f.first>>>(unrelated, 1);
  copy<<<blocks, threads, 0, consumer>>>(f.result, f.data); // race: blocking_streams
  return device_holds(f.result, 1);
}

//! One handle names a different stream on each thread.
bool per_thread_streams(bool mended)
{
  const fixture f;
  const auto filled = new_event();
  fill<<<blocks, threads, 0, cudaStreamPerThread>>>(f.data, 1); // race: per_thread_streams
  check(cudaEventRecord(filled, cudaStreamPerThread));
  std::thread consumer{[&] {
    check(cudaSetDevice(0));
    if (mended)
    {
      check(cudaStreamWaitEvent(cudaStreamPerThread, filled));
    }
    copy<<<blocks, threads, 0, cudaStreamPerThread>>>(f.result, f.data); // race: per_thread_streams
    check(cudaStreamSynchronize(cudaStreamPerThread));
  }};
  consumer.join();
  return device_holds(f.result, 1);
}

bool context_record(bool mended)
{
  const fixture f;
  const auto everything = new_event();
  check(DRIVER(cuCtxRecordEvent)(current_context(), everything));
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: context_record
  if (mended)
  {
    check(DRIVER(cuCtxRecordEvent)(current_context(), everything));
  }
  check(cudaStreamWaitEvent(f.second, everything));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: context_record
  return device_holds(f.result, 1);
}

bool context_wait(bool mended)
{
  const fixture f;
  const auto filled = new_event();
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: context_wait
  check(cudaEventRecord(filled, f.first));
  if (mended)
  {
    check(DRIVER(cuCtxWaitEvent)(current_context(), filled));
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: context_wait
  return device_holds(f.result, 1);
}

//! Each context has a legacy stream of its own. They share pinned memory, which both can address.
bool two_contexts(bool mended)
{
  int* const shared  = pinned_ints(0);
  const auto filled  = new_event();
  const auto primary = current_context();
  const auto other   = new_context();
  int* const result  = device_ints(0);

  check(DRIVER(cuCtxSetCurrent)(primary));
  fill<<<blocks, threads>>>(shared, 1); // race: two_contexts
  check(cudaEventRecord(filled));

  check(DRIVER(cuCtxSetCurrent)(other));
  if (mended)
  {
    check(cudaStreamWaitEvent(cudaStreamLegacy, filled));
  }
  copy<<<blocks, threads>>>(result, shared); // race: two_contexts
  const bool is_right = device_holds(result, 1);

  check(DRIVER(cuCtxSetCurrent)(primary));
  check(cudaDeviceSynchronize());
  return is_right;
}

//! The reader is issued first, and is released by a write that is issued later.
bool wait_on_value(bool mended)
{
  const fixture f;
  const auto word = address_of(device_ints(0, 1));
  load_kernels();
  check(DRIVER(cuStreamWaitValue32)(f.second, word, 1, CU_STREAM_WAIT_VALUE_GEQ));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: wait_on_value
  if (!mended)
  {
    check(DRIVER(cuStreamWriteValue32)(f.first, word, 1, 0));
  }
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: wait_on_value
  if (mended)
  {
    check(DRIVER(cuStreamWriteValue32)(f.first, word, 1, 0));
  }
  return device_holds(f.result, 1);
}

//! Work behind a gate follows only what the host knew to be complete when it opened the gate.
bool host_gate(bool mended)
{
  const fixture f;
  const gate filled;
  load_kernels();
  filled.hold(f.second);
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: host_gate
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: host_gate
  if (mended)
  {
    check(cudaStreamSynchronize(f.first));
  }
  filled.open();
  return device_holds(f.result, 1);
}

//! The racy wait is for the step before, which an earlier write has satisfied already.
template <bool HostWaits>
bool value_one_step_behind(bool mended)
{
  constexpr int steps = 10;
  const fixture f;
  const auto counter = address_of(device_ints(0, 1));
  check(DRIVER(cuStreamWriteValue32)(f.first, counter, 0, 0));
  load_kernels();
  for (int step = 1; step <= steps; ++step)
  {
    fill<<<1, 1, 0, f.first>>>(f.data + step, 1, 1); // race: value_one_step_behind
    check(DRIVER(cuStreamWriteValue32)(f.first, counter, step, 0));
    check(DRIVER(cuStreamWaitValue32)(f.second, counter, mended ? step : step - 1, CU_STREAM_WAIT_VALUE_GEQ));
    copy<<<1, 1, 0, f.second>>>(f.result + step, f.data + step, 1); // race: value_one_step_behind
    if (HostWaits)
    {
      check(cudaDeviceSynchronize());
    }
  }
  return device_holds(f.result + 1, 1, steps);
}

//! The word could be a flag for the host, but the host never reads it, so the race is certain.
bool before_pinned_store(bool mended)
{
  const fixture f;
  int* const word = pinned_ints(0);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: before_pinned_store
  if (mended)
  {
    wait_for(f.second, f.first);
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: before_pinned_store
  fill<<<1, 1, 0, f.first>>>(word, 1, 1);
  return device_holds(f.result, 1);
}
} // namespace

std::vector<pair> stream_pairs()
{
  return {
    {"record_too_early", record_too_early, hazard::read_after_write},
    {"wait_before_record", wait_before_record, hazard::read_after_write},
    {"event_reused", event_reused, hazard::read_after_write},
    {"chain_of_waits", chain_of_waits, hazard::read_after_write},
    {"legacy_then_stream", legacy_then_stream, hazard::read_after_write},
    {"stream_then_legacy", stream_then_legacy, hazard::read_after_write},
    {"blocking_streams", blocking_streams, hazard::read_after_write},
    {"per_thread_streams", per_thread_streams, hazard::read_after_write},
    {"context_record", context_record, hazard::read_after_write},
    {"context_wait", context_wait, hazard::read_after_write},
    {"two_contexts", two_contexts, hazard::read_after_write},
    {"wait_on_value", wait_on_value, hazard::write_after_read},
    {"host_gate", host_gate, hazard::write_after_read},
    {"value_one_step_behind", value_one_step_behind<false>, hazard::read_after_write},
    {"value_one_step_behind-host_waits", value_one_step_behind<true>, hazard::read_after_write},
    {"before_pinned_store", before_pinned_store, hazard::read_after_write},
  };
}
} // namespace corpus
