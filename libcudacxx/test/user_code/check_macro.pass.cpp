// Where check(x) is a macro, our function of that name can still be called, as the manual says.
//
// RUN: %{cxx} %{strict} -fsyntax-only %s

#include "../support/user_macros.h"

#include <cuda_events/trace_check.h>

bool is_sound(const cuda_events::recorder& trace)
{
  return (cuda_events::check)(trace).ok();
}
