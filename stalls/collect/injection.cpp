// The entry point for the driver, which loads this library through CUDA_INJECTION64_PATH.

#include "call_tracer.h"

#include <cstdlib>
#include <pthread.h>

namespace stalls
{
namespace
{

recorder* process_records = nullptr;

void attach()
{
  const char* const folder = std::getenv("CUDA_EVENTS_STALLS_DIR");
  const char* const cupti  = std::getenv("CUDA_EVENTS_STALLS_CUPTI");
  if (folder == nullptr || cupti == nullptr)
  {
    return;
  }
  process_records = new recorder{folder};
  process_records->guarded([&] {
    (new call_tracer{*process_records, cupti})->start();
    pthread_atfork(nullptr, nullptr, [] { process_records->stopped = true; });
    std::atexit([] { process_records->end(); }); // It runs before the handlers of CUPTI and the driver.
  });
}

} // namespace
} // namespace stalls

extern "C" [[gnu::visibility("default")]] int InitializeInjection()
{
  static std::once_flag once;
  std::call_once(once, stalls::attach);
  return 1;
}
