// Values in memory that streams write and wait for, and host functions.

#include "support.h"

namespace cases
{

extern "C" void value_written_too_soon(const setup& gpu)
{
  check(cuStreamWriteValue32(gpu.first, gpu.other, 1, 0));
  gpu.launch(gpu.first, writes(gpu.data)); // race: value_written_too_soon
  check(cuStreamWriteValue32(gpu.first, gpu.other, 2, 0));
  check(cuStreamWaitValue32(gpu.second, gpu.other, gpu.mended ? 2 : 1, CU_STREAM_WAIT_VALUE_GEQ));
  gpu.launch(gpu.second, reads(gpu.data)); // race: value_written_too_soon
}

extern "C" void wait_issued_before_write(const setup& gpu)
{
  check(cuStreamWaitValue32(gpu.second, gpu.other, gpu.mended ? 2 : 1, CU_STREAM_WAIT_VALUE_GEQ));
  gpu.launch(gpu.second, reads(gpu.data)); // race: wait_issued_before_write
  check(cuStreamWriteValue32(gpu.first, gpu.other, 1, 0));
  gpu.launch(gpu.first, writes(gpu.data)); // race: wait_issued_before_write
  check(cuStreamWriteValue32(gpu.first, gpu.other, 2, 0));
}

extern "C" void host_gate(const setup& gpu)
{
  volatile char* const gate = gpu.pinned;
  check(cuStreamWaitValue32(gpu.second, address_of(gate), 1, CU_STREAM_WAIT_VALUE_GEQ));
  gpu.launch(gpu.second, reads(gpu.data)); // race: host_gate
  gpu.launch(gpu.first, writes(gpu.data)); // race: host_gate
  if (gpu.mended)
  {
    check(cuStreamSynchronize(gpu.first));
  }
  *gate = 1;
  check(cuCtxSynchronize());
}

extern "C" void polled_word(const setup& gpu)
{
  const volatile char* const word = gpu.pinned;
  gpu.launch(gpu.first, writes(gpu.data)); // race: polled_word
  check(cuStreamWriteValue32(gpu.mended ? gpu.first : gpu.second, address_of(word), 1, 0));
  while (*word == 0)
  {
  }
  gpu.launch(gpu.second, reads(gpu.data)); // race: polled_word
}

extern "C" void host_function(const setup& gpu)
{
  static volatile bool has_run = false;
  gpu.launch(gpu.first, writes(gpu.data)); // race: host_function
  check(cuLaunchHostFunc(gpu.mended ? gpu.first : gpu.second, [](void*) { has_run = true; }, nullptr));
  while (!has_run)
  {
  }
  gpu.launch(gpu.second, reads(gpu.data)); // race: host_function
  check(cuCtxSynchronize());
}

} // namespace cases
