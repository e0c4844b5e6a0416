// Uses all that should need no GPU, and fails if that loaded the driver.
#include <cuda/devices>
#include <cuda/stream>
#include <cuda_events/host_event.h>
#include <cuda_events/ipc.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <dlfcn.h>

#include <cstdio>

namespace
{
cuda_events::event_pool pool;
}

int main()
{
  {
    const cuda::stream stream{cuda::no_init};
    const cuda::timed_event event{cuda::no_init};
    const cuda_events::polled_event polled{cuda::no_init};
    pool.set_max_idle(3);
    pool.trim();
    cuda_events::host_event go;
    const bool early = cuda_events::sync_for(go, std::chrono::milliseconds{1});
    go.signal();
    cuda_events::sync(go);
    if (early || !go.is_done() || pool.idle() != 0)
    {
      std::puts("a host_event or a pool is wrong without a driver");
      return 1;
    }
  }
  if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != nullptr)
  {
    std::puts("the driver was loaded");
    return 1;
  }
  return 0;
}
