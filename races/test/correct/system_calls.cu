// What page protection could break: system calls on pinned memory, and the program's own handler of SIGSEGV.

#include <csignal>
#include <thread>

#include <sys/mman.h>
#include <unistd.h>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
constexpr std::size_t guard_bytes = 4096;
void* guard_page                  = nullptr;
volatile std::sig_atomic_t faults = 0;

void on_fault(int /*signal*/, siginfo_t* fault, void* /*context*/)
{
  if (fault->si_addr != guard_page)
  {
    _exit(3); // A fault that the program did not cause.
  }
  faults = faults + 1;
  mprotect(guard_page, guard_bytes, PROT_READ | PROT_WRITE);
}

void install_handler()
{
  guard_page = mmap(nullptr, guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check(guard_page == MAP_FAILED);
  struct sigaction action = {};
  action.sa_sigaction     = on_fault;
  action.sa_flags         = SA_SIGINFO;
  check(sigaction(SIGSEGV, &action, nullptr));
}

void touch_guard_page()
{
  check(mprotect(guard_page, guard_bytes, PROT_NONE));
  *static_cast<volatile int*>(guard_page) = 1;
}

//! Starts a large download of ones, and returns its destination.
int* start_download(cudaStream_t stream)
{
  const int* const ones = device_ints(1, large_count);
  int* const host       = pinned_ints(0, large_count);
  check(cudaMemcpyAsync(host, ones, large_bytes, cudaMemcpyDeviceToHost, stream));
  return host;
}

bool handles_faults_around_download()
{
  const auto stream     = new_stream();
  const int* const host = start_download(stream);
  touch_guard_page();
  check(cudaStreamSynchronize(stream));
  touch_guard_page();
  return faults == 2 && host_holds(host, 1, large_count);
}

//! Writes the ints to a file and reads them back in place. The first touch is the kernel's, which raises no signal.
bool passes_through_file(int* data, int size)
{
  const int file    = memfd_create("race_correct", 0);
  const auto length = static_cast<ssize_t>(size * sizeof(int));
  const bool is_done =
    write(file, data, length) == length && lseek(file, 0, SEEK_SET) == 0 && read(file, data, length) == length;
  close(file);
  return is_done;
}

bool handler_before_download()
{
  install_handler();
  return handles_faults_around_download();
}

bool handler_after_download()
{
  const auto stream     = new_stream();
  const int* const host = start_download(stream);
  check(cudaStreamSynchronize(stream));
  install_handler();
  return handles_faults_around_download() && host_holds(host, 1, large_count);
}

//! The handler must get the program's own fault, but none for the neighbour of the downloaded word.
bool handler_during_download()
{
  const fixture f;
  int* const host                     = pinned_ints(1);
  const volatile int* const neighbour = host + 16;
  check(cudaMemcpyAsync(host, f.data, sizeof(int), cudaMemcpyDeviceToHost, f.first));
  install_handler();
  const int seen = *neighbour;
  touch_guard_page();
  check(cudaStreamSynchronize(f.first));
  return faults == 1 && seen == 1 && *host == 0;
}

bool file_after_synchronize()
{
  const auto stream = new_stream();
  int* const data   = device_ints(0, large_count);
  int* const host   = start_download(stream);
  check(cudaStreamSynchronize(stream));
  const bool after_download = passes_through_file(host, large_count);
  check(cudaMemcpyAsync(data, host, large_bytes, cudaMemcpyHostToDevice, stream));
  check(cudaStreamSynchronize(stream));
  return after_download && passes_through_file(host, large_count) && device_holds(data, 1, large_count);
}

//! No CUDA call comes between the end of the download and the system call.
bool file_after_polled_word()
{
  const auto stream              = new_stream();
  const volatile int* const word = pinned_ints(0);
  int* const host                = start_download(stream);
  check(DRIVER(cuStreamWriteValue32)(stream, address_of(word), 1, 0));
  while (*word == 0)
  {
    std::this_thread::yield();
  }
  const bool is_right = passes_through_file(host, large_count) && host_holds(host, 1, large_count);
  check(cudaStreamSynchronize(stream));
  return is_right;
}

//! The file's bytes share a page with a small download, and then with the start of a large one.
bool file_beside_download()
{
  constexpr int beside  = 16;
  const auto stream     = new_stream();
  const int* const ones = device_ints(1, large_count);
  int* const host       = pinned_ints(0, beside + large_count);
  bool is_right         = true;
  for (const int size : {1, large_count})
  {
    check(cudaMemcpyAsync(host + beside, ones, size * sizeof(int), cudaMemcpyDeviceToHost, stream));
    is_right = is_right && passes_through_file(host, beside);
    check(cudaStreamSynchronize(stream));
    is_right = is_right && host_holds(host, 0, beside) && host_holds(host + beside, 1, size);
  }
  return is_right;
}
} // namespace

std::vector<program> system_call_programs()
{
  return {
    {"handler_before_download", handler_before_download},
    {"handler_after_download", handler_after_download},
    {"handler_during_download", handler_during_download},
    {"file_after_synchronize", file_after_synchronize},
    {"file_after_polled_word", file_after_polled_word},
    {"file_beside_download", file_beside_download},
  };
}
} // namespace corpus
