// Values in memory that streams write and wait for, and host functions.

#include "support.h"

#include <unistd.h>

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

extern "C" void wait_one_step_behind(const setup& gpu)
{
  for (unsigned step = 1; step <= 3; ++step)
  {
    gpu.launch(gpu.first, writes(gpu.data)); // race: wait_one_step_behind
    check(cuStreamWriteValue32(gpu.first, gpu.other, step, 0));
    check(cuStreamWaitValue32(gpu.second, gpu.other, gpu.mended ? step : step - 1, CU_STREAM_WAIT_VALUE_GEQ));
    gpu.launch(gpu.second, reads(gpu.data)); // race: wait_one_step_behind
    check(cuCtxSynchronize());
  }
}

// The word has been written by the time of the read, but the host never looks at it.
extern "C" void word_never_polled(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data)); // race: word_never_polled
  check(cuStreamWriteValue32(gpu.first, address_of(gpu.pinned), 1, 0));
  usleep(50'000);
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data)); // race: word_never_polled
}

extern "C" void flag_never_read(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data)); // race: flag_never_read
  gpu.launch(gpu.first, writes(address_of(gpu.pinned), 4));
  expect(static_cast<volatile char*>(gpu.pinned)[64] == 0);
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data)); // race: flag_never_read
}

extern "C" void flag_is_read(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data));
  gpu.launch(gpu.first, writes(address_of(gpu.pinned), 4));
  while (*static_cast<volatile char*>(gpu.pinned) == 0)
  {
    check(cuStreamQuery(gpu.second)); // The scripted driver runs work only when it is asked about some.
  }
  gpu.launch(gpu.second, reads(gpu.data));
}

// The kernel is given the memory that the host looks at, but sets a flag there only when the case is mended.
extern "C" void download_before_flag(const setup& gpu)
{
  const volatile char* const flag = pinned_memory(4);
  check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, 4, gpu.first)); // race: download_before_flag
  gpu.launch(gpu.first, writes(address_of(flag), gpu.mended ? 4 : 0));
  while (*flag == 0 && gpu.mended)
  {
    check(cuStreamQuery(gpu.second));
  }
  expect(*static_cast<volatile char*>(gpu.pinned) == 0); // race: download_before_flag
}

extern "C" void download_behind_gate(const setup& gpu)
{
  volatile char* const gate = pinned_memory(4);
  volatile char* const host = gpu.pinned;
  check(cuStreamWaitValue32(gpu.first, address_of(gate), 1, CU_STREAM_WAIT_VALUE_GEQ));
  check(cuMemcpyDtoHAsync(gpu.pinned + 4096, gpu.data, 4, gpu.first));
  check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, 4, gpu.first)); // race: download_behind_gate
  host[4096] = 1;
  *gate      = 1;
  gpu.synchronize_if_mended();
  expect(*host == 0); // race: download_behind_gate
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
