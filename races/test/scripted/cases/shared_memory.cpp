// The host's own accesses to managed and pinned memory that a kernel uses, and to a copy's pageable source.

#include "support.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <unistd.h>

namespace cases
{
namespace
{

// It does not end on a page's boundary.
constexpr std::uint32_t half = (setup::bytes / 2) + 100;

} // namespace

extern "C" void managed_read_early(const setup& gpu)
{
  const volatile char* const shared = managed_memory(setup::bytes);
  gpu.launch(gpu.first, writes(address_of(shared))); // race: managed_read_early
  gpu.synchronize_if_mended();
  expect(shared[100] <= 1); // race: managed_read_early
}

extern "C" void pinned_input_changed(const setup& gpu)
{
  volatile char* const shared = gpu.pinned;
  gpu.launch(gpu.first, reads(address_of(shared)).writes(gpu.data)); // race: pinned_input_changed
  expect(shared[100] == 0);
  gpu.synchronize_if_mended();
  shared[100] = 1; // race: pinned_input_changed
}

extern "C" void managed_word_is_a_result(const setup& gpu)
{
  const volatile char* const shared = managed_memory(4);
  const accesses sum                = reads(gpu.data, 4).writes(address_of(shared), 4);
  launch(compiled_kernel("plain"), gpu.first, sum); // race: managed_word_is_a_result
  gpu.synchronize_if_mended();
  expect(*shared <= 1); // race: managed_word_is_a_result
}

// Its many accesses to its own half do not end the watch.
extern "C" void host_passes_its_half(const setup& gpu)
{
  volatile char* const shared = managed_memory(setup::bytes);
  gpu.launch(gpu.first, writes(address_of(shared + half), setup::bytes - half)); // race: host_passes_its_half
  for (std::size_t index = 0; index < half + (gpu.mended ? 0 : 1); ++index)
  {
    shared[index] = 2; // race: host_passes_its_half
  }
}

extern "C" void managed_written_to_file(const setup& gpu)
{
  const char* const shared = managed_memory(setup::bytes);
  const int file           = memfd_create("result", 0);
  gpu.launch(gpu.first, writes(address_of(shared + half))); // race: managed_written_to_file
  expect(write(file, shared, half) == half);
  gpu.synchronize_if_mended();
  expect(write(file, shared, setup::bytes) == setup::bytes); // race: managed_written_to_file
}

extern "C" void managed_memset(const setup& gpu)
{
  const volatile char* const shared = managed_memory(setup::bytes);
  check(cuMemsetD8Async(address_of(shared), 1, setup::bytes, gpu.first)); // race: managed_memset
  gpu.synchronize_if_mended();
  expect(shared[half] <= 1); // race: managed_memset
}

// The flag stands for the first kernel's work alone.
extern "C" void read_beyond_polled_flag(const setup& gpu)
{
  const volatile char* const shared = managed_memory(setup::bytes);
  gpu.launch(gpu.first, writes(address_of(shared + 256)));
  gpu.launch(gpu.first, writes(address_of(shared), 4).as_volatile());
  gpu.launch(gpu.first, writes(address_of(shared + half))); // race: read_beyond_polled_flag
  while (*shared == 0)
  {
  }
  expect(shared[300] == 1);
  gpu.synchronize_if_mended();
  expect(shared[half] <= 1); // race: read_beyond_polled_flag
}

// The second input is too much to be told access by access.
extern "C" void kernel_waits_for_host(const setup& gpu)
{
  volatile char* const shared = managed_memory(setup::bytes);
  for (const std::uint32_t size : {16U, half})
  {
    *shared = 0;
    gpu.launch(gpu.first, accesses{}.after_word_is_set(address_of(shared)));
    gpu.launch(gpu.first, reads(address_of(shared + 256), size).writes(gpu.data));
    for (std::size_t index = 0; index < size; ++index)
    {
      shared[256 + index] = 1;
    }
    *shared = 1;
    check(cuStreamSynchronize(gpu.first));
  }
}

extern "C" void managed_behind_gate(const setup& gpu)
{
  volatile char* const shared = managed_memory(setup::bytes);
  check(cuStreamWaitValue32(gpu.first, address_of(gpu.pinned), 1, CU_STREAM_WAIT_VALUE_GEQ));
  gpu.launch(gpu.first, reads(address_of(shared)).writes(gpu.data));
  shared[100]                              = 1;
  *static_cast<volatile char*>(gpu.pinned) = 1;
  check(cuStreamSynchronize(gpu.first));
}

// This call is not among those that the preloaded library stands in front of.
extern "C" void managed_path_after_wait(const setup& gpu)
{
  char* const shared = std::strcpy(managed_memory(setup::bytes), "/");
  gpu.launch(gpu.first, writes(address_of(shared + half)));
  check(cuStreamSynchronize(gpu.first));
  expect(chdir(shared) == 0);
}

extern "C" void text_beside_kernel(const setup& gpu)
{
  char* const shared = std::strcpy(managed_memory(setup::bytes), "/dev/null");
  gpu.launch(gpu.first, writes(address_of(shared + 256)));
  std::FILE* const file = std::fopen(shared, "w");
  expect(file != nullptr && std::setvbuf(file, nullptr, _IONBF, 0) == 0 && std::fputs(shared, file) >= 0);
  std::fclose(file);
}

// A thread that has tried to take a lock goes on to wait for it, perhaps after the next launch.
extern "C" void lock_beside_kernel(const setup& gpu)
{
  char* const shared = managed_memory(setup::bytes);
  auto* const lock   = reinterpret_cast<int*>(shared);
  gpu.launch(gpu.first, writes(address_of(shared + 256)));
  expect(__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE) == 0);
  check(cuStreamSynchronize(gpu.first));
  gpu.launch(gpu.first, writes(address_of(shared + 256)));
  expect(syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, 2, nullptr) == -1 && errno == EAGAIN);
}

extern "C" void read_after_many_frees(const setup& gpu)
{
  for (std::size_t pages = 1; pages < 5000; ++pages)
  {
    CUdeviceptr memory = 0;
    check(cuMemAllocManaged(&memory, pages * 4096, CU_MEM_ATTACH_GLOBAL));
    gpu.launch(gpu.first, writes(memory));
    check(cuMemFree(memory));
  }
  const volatile char* const shared = managed_memory(5001 * std::size_t{4096});
  gpu.launch(gpu.first, writes(address_of(shared))); // race: read_after_many_frees
  gpu.synchronize_if_mended();
  expect(shared[100] <= 1); // race: read_after_many_frees
}

extern "C" void busy_beside_kernel(const setup& gpu)
{
  volatile char* const shared = managed_memory(setup::bytes);
  gpu.launch(gpu.first, writes(address_of(shared)));
  for (int round = 0; round < 1'000'000; ++round)
  {
    shared[256] = 1;
  }
}

extern "C" void pageable_source_changed(const setup& gpu)
{
  auto* const source = static_cast<volatile char*>(std::calloc(setup::bytes, 1));
  upload_in_order(gpu.data, const_cast<char*>(source), setup::bytes, gpu.first); // race: pageable_source_changed
  gpu.synchronize_if_mended();
  source[half] = 1; // race: pageable_source_changed
  check(cuCtxSynchronize());
  std::free(const_cast<char*>(source));
}

extern "C" void pageable_source_freed(const setup& gpu)
{
  void* const source = std::calloc(256, 1);
  upload_in_order(gpu.data, source, 256, gpu.first); // race: pageable_source_freed
  gpu.synchronize_if_mended();
  std::free(source); // race: pageable_source_freed
  check(cuCtxSynchronize());
}

} // namespace cases
