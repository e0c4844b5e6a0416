// Exits with events, leases and pools in static and thread-local storage, some of them pending. With an argument, a
// forked child exits first.
#include <cuda/stream>
#include <cuda_events/basic_event.h>
#include <cuda_events/host_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <optional>
#include <thread>

namespace
{
namespace events = cuda_events;

constexpr cuda::device_ref device{0};

bool in_child = false;

struct everything
{
  cuda::stream stream{device};
  events::event_lease<> outlives_pool{cuda::no_init};
  events::event_pool pool;
  cuda::timed_event core{stream};
  events::basic_event<> basic{stream};
  events::polled_event polled{stream};
  events::host_event go;

  ~everything()
  {
    if (in_child && CUDA_EVENTS_OWN_CORE == 0) // NVIDIA's destructors would call the driver there.
    {
      static_cast<void>(core.release());
      static_cast<void>(stream.release());
    }
  }

  void use()
  {
    outlives_pool = pool.record(stream);
    pool.record<events::flags::timing>(stream).sync();
    events::wait(stream, go);
    go.signal();
    polled.record(stream);
  }
};

// These are made before CUDA starts, and so destroyed after the driver's exit handlers have run.
events::event_pool early_pool;
events::event_lease<> early_lease{cuda::no_init};
#if CUDA_EVENTS_OWN_CORE
std::optional<everything> early;
#endif

void use_thread_locals()
{
  thread_local everything mine;
  mine.use();
  early_pool.record(mine.stream).sync();
}
} // namespace

int main(int argc, char** /*argv*/)
{
  static everything late;
  late.use();
#if CUDA_EVENTS_OWN_CORE
  early.emplace().use();
#endif
  early_lease = early_pool.record(late.stream);
  use_thread_locals();
  std::thread{use_thread_locals}.join();
  if (argc > 1)
  {
    const pid_t child = fork();
    if (child == 0)
    {
      in_child = true;
      alarm(20);
      return 0;
    }
    int status = -1;
    if (waitpid(child, &status, 0) != child || status != 0)
    {
      std::printf("the forked child ended with wait status %d\n", status);
      return 1;
    }
    late.use(); // The pinned counters must still be the GPU's.
    if (!events::sync_for(late.polled, std::chrono::seconds{10}))
    {
      std::puts("a polled_event did not finish after the fork");
      return 1;
    }
  }
  return 0;
}
