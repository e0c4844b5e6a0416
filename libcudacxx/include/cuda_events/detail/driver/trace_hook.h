// The one place where records and waits meet tracing: a pointer that is null while nobody listens.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <chrono>
#include <cstdint>
#include <string_view>

CUDA_EVENTS_BEGIN_DETAIL

// The event of a record or wait.
struct trace_subject
{
  const void* key     = nullptr; // The handle, or the address of a kind that has none.
  bool never_recorded = false; // Certain: no call, traced or not, can have recorded it.
  bool host_signalled = false; // It has no records at all.
};

struct wait_note
{
  trace_subject subject;
  std::uint64_t record_id = 0; // latest_record() when the wait began.
  cudaStream_t stream     = nullptr; // The explicit handle of the stream that waits; null for the host.
  bool completed          = true; // False if the host gave up, or saw another event finish first.
  bool asynchronous       = false; // A callback or sender waited, and no thread.
  bool blocked            = false; // The host did the waiting, on behalf of a stream or queue.
  std::chrono::steady_clock::time_point begin;
};

// Each call follows the driver call that it reports, on the same thread.
class trace_sink
{
public:
  virtual void created(const void* key) noexcept                                               = 0;
  virtual void recorded(const void* key, cudaStream_t stream, std::string_view label) noexcept = 0;
  virtual std::uint64_t latest_record(const void* key) noexcept                                = 0;
  virtual void waited(const wait_note& note) noexcept                                          = 0;

protected:
  ~trace_sink() = default;
};

struct trace_root
{
  trace_sink* active; // `instance` while there is a listener.
  trace_sink* instance;
  std::uint64_t last_graph_id; // A graph has an id even while nobody listens.
};

// One for the whole process: the CMake target exports this name from executables, so that plugins bind to it too.
// Users' linker flags spell the name.
extern "C"
{
  __attribute__((visibility("default"))) inline trace_root cuda_events_trace_v1 = {};
}

// Ignores CUDA_EVENTS_DISABLE_TRACING, for objects that another translation unit may have traced.
inline trace_sink* process_sink() noexcept
{
  return __atomic_load_n(&cuda_events_trace_v1.active, __ATOMIC_ACQUIRE);
}

// Call it before destroying an event: the driver reuses handles, and a core event does not announce itself.
inline void forget_records(const void* key) noexcept
{
  if (trace_sink* const sink = process_sink(); CUDA_EVENTS_UNLIKELY(sink != nullptr && key != nullptr))
  {
    sink->created(key);
  }
}

CUDA_EVENTS_BEGIN_FUNCTIONS

inline trace_sink* active_sink() noexcept
{
#ifdef CUDA_EVENTS_DISABLE_TRACING
  return nullptr;
#else
  return process_sink();
#endif
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
