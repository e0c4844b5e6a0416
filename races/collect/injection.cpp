// The entry points that the driver and NVTX call through CUDA_INJECTION64_PATH and NVTX_INJECTION64_PATH.

#include "calls/dispatcher.h"

#include <cstdio>
#include <cstdlib>
#include <pthread.h>

namespace races
{
namespace
{

struct attachment
{
  collector tool;
  dispatcher calls{tool};
};

// For the callbacks that take no argument. It is never destroyed, since some come while the process exits.
std::atomic<attachment*> attached{nullptr};

void attach()
{
  attachment& self = *new attachment;
  attached         = &self;
  self.tool.session.guarded([&] {
    self.calls.subscribe();
    pthread_atfork([] { attached.load()->calls.before_fork(); },
                   [] { attached.load()->calls.after_fork(false); },
                   [] { attached.load()->calls.after_fork(true); });
    std::atexit([] { attached.load()->calls.end_checking(); });
  });
}

void name_stream(void* stream, const char* name)
{
  if (attachment* const self = attached)
  {
    self->tool.session.guarded(
      [&] { self->tool.streams.name(static_cast<CUstream>(stream), name != nullptr ? name : ""); });
  }
}

} // namespace
} // namespace races

extern "C" [[gnu::visibility("default")]] int InitializeInjection()
{
  static std::once_flag once;
  try
  {
    std::call_once(once, races::attach);
  }
  catch (const std::exception& error)
  {
    std::fprintf(stderr, "cuda-events races: %s\n", error.what());
  }
  return 1;
}

// Each copy of NVTX in the process calls this.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(const void* (*export_table)(std::uint32_t))
{
  return races::attach_to_nvtx(export_table, races::name_stream) ? 1 : 0;
}
