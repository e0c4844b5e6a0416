// The ways in which the host learns that work has ended. Each racy variant learns it of the wrong work.

#include <atomic>
#include <thread>

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
template <class Query>
void poll(Query query)
{
  cudaError_t status = query();
  for (; status == cudaErrorNotReady; status = query())
  {
    std::this_thread::yield();
  }
  check(status);
}

void raise_flag(void* flag)
{
  static_cast<std::atomic<bool>*>(flag)->store(true);
}

bool stream_synchronize(bool mended)
{
  const fixture f;
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: stream_synchronize
  check(cudaStreamSynchronize(mended ? f.first : f.second));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: stream_synchronize
  return device_holds(f.result, 1);
}

bool stream_query(bool mended)
{
  const fixture f;
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: stream_query
  poll([&] { return cudaStreamQuery(mended ? f.first : f.second); });
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: stream_query
  return device_holds(f.result, 1);
}

bool event_synchronize(bool mended)
{
  const fixture f;
  const auto before = new_event();
  const auto after  = new_event();
  check(cudaEventRecord(before, f.first));
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: event_synchronize
  check(cudaEventRecord(after, f.first));
  check(cudaEventSynchronize(mended ? after : before));
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: event_synchronize
  return device_holds(f.result, 1);
}

bool event_query(bool mended)
{
  const fixture f;
  const auto before = new_event();
  const auto after  = new_event();
  check(cudaEventRecord(before, f.first));
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: event_query
  check(cudaEventRecord(after, f.first));
  poll([&] { return cudaEventQuery(mended ? after : before); });
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: event_query
  return device_holds(f.result, 1);
}

//! A gate keeps the write pending, so the one query says "not ready", which orders nothing.
bool query_ignored(bool mended)
{
  const fixture f;
  const gate start;
  const auto filled = new_event();
  load_kernels();
  start.hold(f.first);
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: query_ignored
  check(cudaEventRecord(filled, f.first));
  const bool was_pending = cudaEventQuery(filled) == cudaErrorNotReady;
  start.open();
  if (mended)
  {
    poll([&] { return cudaEventQuery(filled); });
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: query_ignored
  return device_holds(f.result, 1) && was_pending;
}

bool elapsed_time(bool mended)
{
  const fixture f;
  const auto start = new_event(cudaEventDefault);
  const auto stop  = new_event(cudaEventDefault);
  check(cudaEventRecord(start, f.first));
  check(cudaEventRecord(stop, f.first));
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: elapsed_time
  if (mended)
  {
    check(cudaEventRecord(stop, f.first));
  }
  float milliseconds = 0;
  poll([&] { return cudaEventElapsedTime(&milliseconds, start, stop); });
  static_cast<void>(cudaGetLastError()); // Clears "not ready".
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: elapsed_time
  return device_holds(f.result, 1);
}

bool host_function(bool mended)
{
  const fixture f;
  std::atomic<bool> has_run{false};
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: host_function
  check(cudaLaunchHostFunc(mended ? f.first : f.second, raise_flag, &has_run));
  while (!has_run)
  {
    std::this_thread::yield();
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: host_function
  return device_holds(f.result, 1);
}

bool polled_word(bool mended)
{
  const fixture f;
  const volatile int* const word = pinned_ints(0);
  if (!mended)
  {
    check(DRIVER(cuStreamWriteValue32)(f.first, address_of(word), 1, 0));
  }
  fill<<<blocks, threads, 0, f.first>>>(f.data, 1); // race: polled_word
  if (mended)
  {
    check(DRIVER(cuStreamWriteValue32)(f.first, address_of(word), 1, 0));
  }
  while (*word == 0)
  {
    std::this_thread::yield();
  }
  copy<<<blocks, threads, 0, f.second>>>(f.result, f.data); // race: polled_word
  return device_holds(f.result, 1);
}
} // namespace

std::vector<pair> completion_pairs()
{
  return {
    {"stream_synchronize", stream_synchronize, hazard::read_after_write},
    {"stream_query", stream_query, hazard::read_after_write},
    {"event_synchronize", event_synchronize, hazard::read_after_write},
    {"event_query", event_query, hazard::read_after_write},
    {"query_ignored", query_ignored, hazard::read_after_write},
    {"elapsed_time", elapsed_time, hazard::read_after_write},
    {"host_function", host_function, hazard::read_after_write},
    {"polled_word", polled_word, hazard::read_after_write},
  };
}
} // namespace corpus
