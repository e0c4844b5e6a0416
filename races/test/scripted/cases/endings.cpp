// Processes that end, or cannot write, at a bad moment.

#include "support.h"

#include <csignal>
#include <cstdio>
#include <sys/resource.h>
#include <unistd.h>

namespace cases
{
namespace
{

void race_unless_mended(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data));
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data));
  check(cuCtxSynchronize());
}

rlimit set_limit(int resource, rlim_t limit)
{
  rlimit before{};
  getrlimit(resource, &before);
  const rlimit lower{limit, before.rlim_max};
  expect(setrlimit(resource, &lower) == 0);
  return before;
}

} // namespace

extern "C" void no_descriptors_for_a_while(const setup& gpu)
{
  const rlimit before = set_limit(RLIMIT_NOFILE, 0);
  race_unless_mended(gpu);
  setrlimit(RLIMIT_NOFILE, &before);
}

extern "C" void no_descriptors_to_the_end(const setup& gpu)
{
  set_limit(RLIMIT_NOFILE, 0);
  race_unless_mended(gpu);
}

// To the collector, it is as if the disk were full.
extern "C" void files_cannot_grow(const setup& gpu)
{
  std::signal(SIGXFSZ, SIG_IGN);
  set_limit(RLIMIT_FSIZE, 0);
  race_unless_mended(gpu);
}

// What the program's own exit handlers write must not be lost either.
extern "C" void kernel_spins_at_exit(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data).after_word_is_set(gpu.other));
  std::printf("leaving main\n");
}

extern "C" void work_in_destructor(const setup& gpu)
{
  static const struct last_work
  {
    ~last_work()
    {
      gpu.launch(gpu.first, writes(gpu.data));
      gpu.order_if_mended();
      gpu.launch(gpu.second, reads(gpu.data));
    }

    setup gpu;
  } at_exit{gpu};
}

// The checker stops at its own exit handler. That loses nothing, provided that the driver takes no work after it.
struct late_memset
{
  ~late_memset()
  {
    if (address != 0)
    {
      std::printf("status %d\n", cuMemsetD8(address, 0, 1));
    }
  }

  CUdeviceptr address = 0;
} older_than_the_driver;

extern "C" void work_after_the_checkers_end(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data));
  older_than_the_driver.address = gpu.data;
}

extern "C" void killed_with_work_in_flight(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data).after_word_is_set(gpu.other));
  std::raise(SIGKILL);
}

extern "C" void ends_without_handlers(const setup& gpu)
{
  gpu.launch(gpu.first, writes(gpu.data));
  gpu.order_if_mended();
  gpu.launch(gpu.second, reads(gpu.data));
  _exit(0);
}

} // namespace cases
