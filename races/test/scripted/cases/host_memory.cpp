// The host's own accesses to pinned memory during a copy.

#include "support.h"

#include <csetjmp>
#include <csignal>
#include <sys/mman.h>

namespace cases
{

extern "C" void download_read_early(const setup& gpu)
{
  check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, setup::bytes, gpu.first)); // race: download_read_early
  gpu.synchronize_if_mended();
  expect(gpu.pinned[setup::bytes / 2] == 0); // race: download_read_early
  check(cuCtxSynchronize());
}

extern "C" void source_changed(const setup& gpu)
{
  check(cuMemcpyHtoDAsync(gpu.data, gpu.pinned, setup::bytes, gpu.first)); // race: source_changed
  expect(gpu.pinned[setup::bytes / 2] == 0);
  gpu.synchronize_if_mended();
  gpu.pinned[setup::bytes / 2] = 1; // race: source_changed
  check(cuCtxSynchronize());
}

// The source fills no page, so only a snapshot shows the change, and not its line.
extern "C" void small_source_changed(const setup& gpu)
{
  check(cuMemcpyHtoDAsync(gpu.data, gpu.pinned + 64, 64, gpu.first)); // race: small_source_changed
  gpu.pinned[gpu.mended ? 128 : 127] = 1;
  check(cuCtxSynchronize());
}

extern "C" void read_by_host_function(const setup& gpu)
{
  check(cuMemsetD8Async(gpu.data, 7, setup::bytes, gpu.first));
  check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, setup::bytes, gpu.first));
  check(cuLaunchHostFunc(gpu.first, [](void* bytes) { expect(*static_cast<char*>(bytes) == 7); }, gpu.pinned));
  check(cuCtxSynchronize());
}

// The program's handler gets its own fault, and not the collector's.
extern "C" void own_fault_handler(const setup& gpu)
{
  static sigjmp_buf recovery;
  static volatile int faults = 0;
  std::signal(SIGSEGV, [](int) {
    faults = faults + 1;
    siglongjmp(recovery, 1);
  });
  check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, setup::bytes, gpu.first)); // race: own_fault_handler
  if (sigsetjmp(recovery, 1) == 0)
  {
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
  }
  expect(faults == 1);
  gpu.synchronize_if_mended();
  expect(gpu.pinned[setup::bytes / 2] == 0 && faults == 1); // race: own_fault_handler
  check(cuCtxSynchronize());
}

extern "C" void crash_during_download(const setup& gpu)
{
  check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, setup::bytes, gpu.first));
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
}

} // namespace cases
