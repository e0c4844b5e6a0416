// A callback cannot overlook that the work failed.
//
// RUN: %{expect_errors} %s %{cxx} %{precompiled}

#include <cuda_events/on_done.h>

void the_callback_takes_the_error(cudaEvent_t event)
{
  // error: must take a std::exception_ptr
  cuda_events::on_done(event, [] {});
}
