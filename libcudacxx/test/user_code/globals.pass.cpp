// A user's globals draw no warning from our headers, and the user's own code still gets its warnings.
//
// RUN: %{cxx} -Wshadow -fsyntax-only %s
// RUN: not %{cxx} -Wshadow -fsyntax-only -DSHADOW %s 2>&1 | grep 'globals.pass.cpp.*shadow'

#include <cuda_runtime_api.h>

extern cudaStream_t stream;
extern cudaEvent_t event;
extern int device, name, options, out, state, status, count, label, operation;

#include <cuda/stream>

#ifdef SHADOW
int shadows(int device)
{
  return device;
}
#else
#  include <cuda_events/graph.h>
#  include <cuda_events/measure.h>
#  include <cuda_events/on_done.h>
#  include <cuda_events/pool.h>
#  include <cuda_events/stopwatch.h>
#  include <cuda_events/trace.h>

// <elf.h> has macros of these names.
extern int EV_NONE, PT_LOAD, AT_RANDOM; // NOLINT(readability-identifier-naming)

void use(cuda_events::event_pool& pool)
{
  const cuda_events::scoped_listener listener{[](const cuda_events::trace_entry& /*entry*/) {}};
  cuda_events::on_done(pool.record(stream), [](const std::exception_ptr& /*failure*/) {});
  static_cast<void>(cuda_events::measure(stream, [](cudaStream_t /*on*/) {}));
}
#endif
