// The host against a copy that has not ended. Its accesses are volatile, so that each stays on its line.

#include <cstdio>

#include <sys/mman.h>
#include <unistd.h>

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
constexpr auto to_host   = cudaMemcpyDeviceToHost;
constexpr auto to_device = cudaMemcpyHostToDevice;

bool download_read_early(bool mended)
{
  const auto stream              = new_stream();
  const int* const data          = device_ints(1, large_count);
  int* const host                = pinned_ints(0, large_count);
  const volatile int* const view = host;
  check(cudaMemcpyAsync(host, data, large_bytes, to_host, stream)); // race: download_read_early
  if (mended)
  {
    check(cudaStreamSynchronize(stream));
  }
  const int seen = view[middle]; // race: download_read_early
  check(cudaDeviceSynchronize());
  return seen == 1;
}

bool download_overwritten(bool mended)
{
  const auto stream        = new_stream();
  const auto copied        = new_event();
  const int* const data    = device_ints(2, large_count);
  int* const host          = registered_ones();
  volatile int* const view = host;
  check(cudaMemcpyAsync(host, data, large_bytes, to_host, stream)); // race: download_overwritten
  check(cudaEventRecord(copied, stream));
  if (mended)
  {
    check(cudaEventSynchronize(copied));
  }
  view[middle] = 3; // race: download_overwritten
  check(cudaDeviceSynchronize());
  return view[0] == 2 && view[middle] == 3;
}

//! The neighbour shares the word's page. Reading it is no race, and must not end the watch.
bool word_read_early(bool mended)
{
  const auto stream              = new_stream();
  const int* const data          = device_ints(1);
  int* const host                = pinned_ints(0);
  const volatile int* const view = host;
  check(cudaMemcpyAsync(host, data, sizeof(int), to_host, stream)); // race: word_read_early
  const int neighbour = view[16];
  if (mended)
  {
    check(cudaStreamSynchronize(stream));
  }
  const int seen = view[0]; // race: word_read_early
  check(cudaDeviceSynchronize());
  return neighbour == 0 && seen == 1;
}

//! Reading an upload's source is no race.
bool large_source_changed(bool mended)
{
  const auto stream        = new_stream();
  int* const data          = device_ints(0, large_count);
  int* const host          = pinned_ints(1, large_count);
  volatile int* const view = host;
  check(cudaMemcpyAsync(data, host, large_bytes, to_device, stream)); // race: large_source_changed
  const int before = view[middle];
  if (mended)
  {
    check(cudaStreamSynchronize(stream));
  }
  view[middle] = before + 1; // race: large_source_changed
  return device_holds(data, 1, large_count);
}

//! No whole page can be protected, so the checker cannot know the host's line.
bool small_source_changed(bool mended)
{
  const fixture f;
  constexpr int size       = 16;
  int* const host          = pinned_ints(1);
  volatile int* const view = host;
  check(cudaMemcpyAsync(f.data, host, size * sizeof(int), to_device, f.first)); // race: small_source_changed
  if (mended)
  {
    check(cudaStreamSynchronize(f.first));
  }
  view[size / 2] = 2;
  return device_holds(f.data, 1, size);
}

//! The racy variant is safe to run because the driver keeps registered pages alive after they are unmapped.
bool source_unmapped(bool mended)
{
  const fixture f;
  constexpr int size = 16;
  int* const host    = registered_ones();
  check(cudaMemcpyAsync(f.data, host, size * sizeof(int), to_device, f.first)); // race: source_unmapped
  if (mended)
  {
    check(cudaStreamSynchronize(f.first));
    check(cudaHostUnregister(host));
  }
  check(munmap(host, large_bytes)); // race: source_unmapped
  check(cudaStreamSynchronize(f.first));
  return device_holds(f.data, 1, size);
}

//! The early access is a system call, which must still succeed.
bool download_to_write(bool mended)
{
  const fixture f;
  const int file  = memfd_create("race_corpus", 0);
  int* const host = pinned_ints(1);
  check(cudaMemcpyAsync(host, f.data, sizeof(int), to_host, f.first)); // race: download_to_write
  if (mended)
  {
    check(cudaStreamSynchronize(f.first));
  }
  const auto written = write(file, host, sizeof(int)); // race: download_to_write
  check(written != sizeof(int));
  check(cudaDeviceSynchronize());
  int saved = 1;
  return pread(file, &saved, sizeof saved, 0) == sizeof saved && saved == 0;
}

//! The C library passes so large a buffer straight to the system call.
bool download_to_fwrite(bool mended)
{
  const auto stream     = new_stream();
  std::FILE* const file = std::tmpfile();
  const int* const data = device_ints(1, large_count);
  int* const host       = pinned_ints(0, large_count);
  check(file == nullptr);
  check(cudaMemcpyAsync(host, data, large_bytes, to_host, stream)); // race: download_to_fwrite
  if (mended)
  {
    check(cudaStreamSynchronize(stream));
  }
  const auto written = std::fwrite(host, 1, large_bytes, file); // race: download_to_fwrite
  check(written != large_bytes);
  check(cudaDeviceSynchronize());
  std::vector<int> saved(large_count);
  check(std::fseek(file, 0, SEEK_SET));
  return std::fread(saved.data(), 1, large_bytes, file) == large_bytes && host_holds(saved.data(), 1, large_count);
}
} // namespace

std::vector<pair> host_memory_pairs()
{
  return {
    {"download_read_early", download_read_early, hazard::read_after_write},
    {"download_overwritten", download_overwritten, hazard::write_after_write},
    {"word_read_early", word_read_early, hazard::read_after_write},
    {"large_source_changed", large_source_changed, hazard::write_after_read},
    {"small_source_changed", small_source_changed, hazard::write_after_read},
    {"source_unmapped", source_unmapped, hazard::use_after_free},
    {"download_to_write", download_to_write, hazard::read_after_write},
    {"download_to_fwrite", download_to_fwrite, hazard::read_after_write},
  };
}
} // namespace corpus
