// Downloads that share their page, and all that a program may do with the rest of it.

#include "support.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <sys/mman.h>
#include <sys/uio.h>
#include <thread>
#include <unistd.h>

namespace cases
{
namespace
{

constexpr std::size_t result_offset = 128;

void download_word(const setup& gpu)
{
  check(cuMemcpyDtoHAsync(gpu.pinned + result_offset, gpu.data, 4, gpu.first));
}

} // namespace

extern "C" void word_read_early(const setup& gpu)
{
  const volatile char* const host = gpu.pinned;
  check(cuMemcpyDtoHAsync(gpu.pinned + result_offset, gpu.data, 4, gpu.first)); // race: word_read_early
  expect(host[0] == 0 && host[result_offset + 4] == 0);
  expect(write(memfd_create("neighbour", 0), gpu.pinned, result_offset) == result_offset);
  check(cuMemcpyHtoDAsync(gpu.other, gpu.pinned, 4, gpu.second));
  gpu.synchronize_if_mended();
  expect(host[result_offset + 3] == 0); // race: word_read_early
}

extern "C" void written_to_file_early(const setup& gpu)
{
  std::FILE* const file = std::tmpfile();
  check(cuMemcpyDtoHAsync(gpu.pinned, gpu.data, setup::bytes, gpu.first)); // race: written_to_file_early
  gpu.synchronize_if_mended();
  expect(std::fwrite(gpu.pinned, 1, setup::bytes, file) == setup::bytes); // race: written_to_file_early
}

extern "C" void source_read_from_file_early(const setup& gpu)
{
  const int file = memfd_create("batch", 0);
  const iovec target{gpu.pinned + 4096, 64};
  expect(ftruncate(file, 64) == 0);
  check(cuMemcpyHtoDAsync(gpu.data, gpu.pinned, setup::bytes, gpu.first)); // race: source_read_from_file_early
  gpu.synchronize_if_mended();
  expect(readv(file, &target, 1) == 64); // race: source_read_from_file_early
}

extern "C" void neighbour_blocks_signals(const setup& gpu)
{
  download_word(gpu);
  std::thread{[&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    *static_cast<volatile char*>(gpu.pinned) = 1;
  }}.join();
}

// The reader may be in its call by the time of the download, or come later.
extern "C" void neighbour_read_from_pipe(const setup& gpu)
{
  int ends[2] = {};
  expect(pipe(ends) == 0);
  std::thread reader{[&] { expect(read(ends[0], gpu.pinned, 1) == 1); }};
  usleep(50'000);
  download_word(gpu);
  expect(write(ends[1], "x", 1) == 1);
  reader.join();
}

extern "C" void handler_set_during_download(const setup& gpu)
{
  download_word(gpu);
  std::signal(SIGSEGV, [](int) { expect(false); });
  *static_cast<volatile char*>(gpu.pinned) = 1;
}

extern "C" void neighbour_is_a_lock(const setup& gpu)
{
  auto& mutex = *new (gpu.pinned) std::mutex;
  std::unique_lock<std::mutex> held{mutex};
  download_word(gpu);
  std::thread waiter{[&] { const std::lock_guard<std::mutex> lock{mutex}; }};
  usleep(50'000);
  held.unlock();
  waiter.join();
}

// The page is protected and opened again and again, also between the other thread's fault and its handler.
extern "C" void neighbour_of_many_downloads(const setup& gpu)
{
  std::atomic<bool> is_over{false};
  std::thread monitor{[&] {
    while (!is_over)
    {
      expect(*static_cast<volatile char*>(gpu.pinned) == 0);
    }
  }};
  for (int step = 0; step < 2000; ++step)
  {
    download_word(gpu);
    check(cuStreamSynchronize(gpu.first));
  }
  is_over = true;
  monitor.join();
}

extern "C" void neighbour_in_timer(const setup& gpu)
{
  static std::atomic<bool> has_run{false};
  sigevent notice{};
  notice.sigev_notify          = SIGEV_THREAD;
  notice.sigev_value.sival_ptr = gpu.pinned;
  notice.sigev_notify_function = [](sigval page) { has_run = *static_cast<volatile char*>(page.sival_ptr) == 0; };
  timer_t timer{};
  const itimerspec soon{{}, {0, 1}};
  download_word(gpu);
  expect(timer_create(CLOCK_MONOTONIC, &notice, &timer) == 0 && timer_settime(timer, 0, &soon, nullptr) == 0);
  while (!has_run)
  {
  }
}

extern "C" void neighbour_is_a_string(const setup& gpu)
{
  for (std::size_t length = 250; length < 330; ++length)
  {
    std::memset(gpu.pinned, 'x', length);
    check(cuMemcpyDtoHAsync(gpu.pinned + length + 1, gpu.data, 128, gpu.first));
    expect(std::strlen(gpu.pinned) == length);
    check(cuStreamSynchronize(gpu.first));
  }
}

namespace
{

CUDA_MEMCPY2D download_of_words(const setup& gpu, void* target, std::size_t pitch, std::size_t rows)
{
  return {0,
          0,
          CU_MEMORYTYPE_DEVICE,
          nullptr,
          gpu.data,
          nullptr,
          4,
          0,
          0,
          CU_MEMORYTYPE_HOST,
          target,
          0,
          nullptr,
          pitch,
          4,
          rows};
}

} // namespace

extern "C" void many_rows(const setup& gpu)
{
  const CUDA_MEMCPY2D copy = download_of_words(gpu, gpu.pinned, 8, 70'000);
  check(cuMemcpy2DAsync(&copy, gpu.first)); // race: many_rows
  gpu.synchronize_if_mended();
  expect(static_cast<volatile char*>(gpu.pinned)[8 * (copy.Height - 1)] == 0); // race: many_rows
}

// Watching every row would use up the process's mappings.
extern "C" void rows_on_separate_pages(const setup& gpu)
{
  constexpr std::size_t rows = 34'000;
  void* target               = nullptr;
  check(cuMemHostAlloc(&target, rows * 8192, 0));
  const CUDA_MEMCPY2D copy = download_of_words(gpu, target, 8192, rows);
  check(cuMemcpy2DAsync(&copy, gpu.first));
  std::thread{[] {}}.join();
}

extern "C" void busy_neighbour(const setup& gpu)
{
  download_word(gpu);
  for (int access = 0; access < 30'000; ++access)
  {
    *static_cast<volatile char*>(gpu.pinned) = 1;
  }
}

} // namespace cases
