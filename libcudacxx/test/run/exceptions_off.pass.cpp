// With exceptions off, a failure prints the exception's text and aborts.
//
// RUN: %{cxx} -fno-exceptions %s -o %t %{libraries}
// RUN: %{run} %t
// RUN: sh -c '"$@"; echo "status $?"' sh %{run} %t fail > %t.out 2>&1
// RUN: grep 'cuda-events: cannot .*CUDA_ERROR_INVALID_DEVICE.*there is no device 99' %t.out
// RUN: grep 'status 134' %t.out

#include <cuda_events/basic_event.h>

int main(int argc, char** /*argv*/)
{
  const cuda_events::basic_event<cuda_events::flags::none> event{cuda::device_ref{argc > 1 ? 99 : 0}};
  return event.is_done() ? 0 : 1;
}
