// An object built on the toolkit's own stream_ref links with ours, in either order, and our members stay ours.
//
// REQUIRES: our-core, toolkit-stream-ref
// RUN: %{bare_cxx} %{toolkit} -w -DPREBUILT -c %s -o %t.prebuilt.o
// RUN: %{cxx} -c %s -o %t.ours.o
// RUN: %{bare_cxx} %t.prebuilt.o %t.ours.o -o %t %{libraries} %{cudart} && %{run} %t
// RUN: %{bare_cxx} %t.ours.o %t.prebuilt.o -o %t %{libraries} %{cudart} && %{run} %t

#include <cuda/stream_ref>

cudaStream_t handle_of(cuda::stream_ref stream, bool wait);

#ifdef PREBUILT

cudaStream_t handle_of(cuda::stream_ref stream, bool wait)
{
  if (wait && !stream.ready() && stream.priority() == 0) // Gives the linker the toolkit's copies of these members.
  {
    stream.wait();
  }
  return stream.get();
}

#else

#  include <cuda/stream>

#  include "../support/require.h"

#  include <utility>

int main()
{
  cuda::stream stream{cuda::device_ref{0}};
  require(handle_of(stream, false) == stream.get(), "a stream crosses into the prebuilt object");

  const cuda::stream taken = std::move(stream);
  try
  {
    stream.wait(); // NOLINT(bugprone-use-after-move): only our wait() says what is wrong with this.
  }
  catch (const cuda_events::event_error&)
  {
    return taken.ready() ? 0 : 1;
  }
  require(false, "the linker kept our wait()");
}

#endif
