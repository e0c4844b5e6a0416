// Launches, and the streams, events and waits that order them.

#include "support.h"

namespace cases
{

extern "C" void missing_wait(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data)); // race: missing_wait
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data).writes(gpu.other)); // race: missing_wait
}

extern "C" void one_common_byte(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data + 3, 70)); // race: one_common_byte
  gpu.launch(gpu.second, writes(gpu.data + (gpu.mended ? 73 : 72), 9)); // race: one_common_byte
}

extern "C" void wait_before_record(const setup& gpu)
{
  CUevent event = new_event();
  gpu.launch(gpu.first, reads(gpu.data)); // race: wait_before_record
  check(cuStreamWaitEvent(gpu.second, event, 0));
  check(cuEventRecord(event, gpu.first));
  if (gpu.mended)
  {
    check(cuStreamWaitEvent(gpu.second, event, 0));
  }
  gpu.launch(gpu.second, writes(gpu.data)); // race: wait_before_record
}

extern "C" void event_recorded_again(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data)); // race: event_recorded_again
  CUevent event = record(gpu.first);
  check(cuEventRecord(event, gpu.mended ? gpu.first : new_stream()));
  check(cuStreamWaitEvent(gpu.second, event, 0));
  gpu.launch(gpu.second, reads(gpu.data)); // race: event_recorded_again
}

extern "C" void legacy_stream(const setup& gpu)
{
  CUstream stream = new_stream(gpu.mended ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
  gpu.launch(nullptr, writes(gpu.data)); // race: legacy_stream
  gpu.launch(stream, reads(gpu.data)); // race: legacy_stream
}

extern "C" void blocking_streams(const setup& gpu)
{
  CUstream stream = new_stream(CU_STREAM_DEFAULT);
  gpu.launch(stream, writes(gpu.data)); // race: blocking_streams
  if (gpu.mended)
  {
    gpu.launch(CU_STREAM_LEGACY, {});
  }
  gpu.launch(CU_STREAM_PER_THREAD, reads(gpu.data)); // race: blocking_streams
}

extern "C" void wrong_stream_synchronized(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data)); // race: wrong_stream_synchronized
  check(cuStreamSynchronize(gpu.mended ? gpu.first : gpu.second));
  gpu.launch(gpu.second, reads(gpu.data)); // race: wrong_stream_synchronized
}

extern "C" void polled_event(const setup& gpu)
{
  CUevent before = record(gpu.first);
  gpu.launch(gpu.first, writes(gpu.data)); // race: polled_event
  CUevent after = record(gpu.first);
  while (cuEventQuery(gpu.mended ? after : before) == CUDA_ERROR_NOT_READY)
  {
  }
  gpu.launch(gpu.second, reads(gpu.data)); // race: polled_event
}

extern "C" void destroyed_stream(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data)); // race: destroyed_stream
  check(cuStreamDestroy(gpu.first));
  if (gpu.mended)
  {
    check(cuCtxSynchronize());
  }
  gpu.launch(new_stream(), reads(gpu.data)); // race: destroyed_stream
}

// Two kernels that share a volatile word may order each other through it.
extern "C" void kernel_flag(const setup& gpu)
{
  gpu.launch(gpu.first, reads(gpu.data).writes(gpu.other, 4).as_volatile());
  gpu.launch(gpu.second, writes(gpu.data).after_word_is_set(gpu.other));
}

// Together, these footprints are larger than the smallest table.
extern "C" void host_runs_ahead(const setup& gpu)
{
  for (int step = 0; step < 200; ++step)
  {
    gpu.launch(gpu.first, reads(gpu.other + 1, setup::bytes - 1).writes(gpu.data + 1, setup::bytes - 1));
    if (step == 0)
    {
      check(cuCtxSynchronize());
    }
  }
}

} // namespace cases
