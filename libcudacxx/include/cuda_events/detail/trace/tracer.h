// What graphs, the stopwatch, listeners and adapters ask of the process's one tracer, beyond the hook of the waits.
// It is an interface so that every shared library runs the code of whichever made the tracer.

#pragma once

#include <cuda_events/detail/driver/context.h>
#include <cuda_events/detail/driver/trace_hook.h>
#include <cuda_events/trace_entry.h>

CUDA_EVENTS_BEGIN_DETAIL

class lease_state;

// Where a call took place. With neither a stream nor a queue, it is the host, and no driver is needed.
struct trace_place
{
  cudaStream_t stream = nullptr; // An explicit handle.
  const void* queue   = nullptr; // Or any address that stands for an adapter's queue while that lives.
  std::optional<int> device{}; // An adapter's own device id, to report instead of CUDA's.
};

struct stream_facts
{
  int device       = -1;
  std::uint64_t id = 0;
  bool capturing   = false;
};

// Work that runs once its thread has left the tracer's lock. See after_unlock.h.
class follow_up
{
public:
  virtual ~follow_up()        = default;
  virtual void run() noexcept = 0;

  follow_up* next = nullptr; // The tracer's.
};

class trace_listener
{
public:
  virtual ~trace_listener()                               = default;
  virtual void receive(const trace_entry& entry) noexcept = 0;
};

// From inside a listener no call here reports anything, except for a region that began outside.
class tracer : public trace_sink
{
public:
  // As recorded() and waited(). An adapter also calls created() for each new event or queue whose address it uses.
  virtual void recorded_at(const void* key, const trace_place& place, std::string_view label) noexcept = 0;
  virtual void waited_at(const wait_note& note, const trace_place& place) noexcept                     = 0;

  // Completes an entry that names its graph. Waits for the `recorded` events are then bound to this submit.
  virtual void
  submitted(graph_submit_entry entry, const trace_place& place, const std::vector<cudaEvent_t>& recorded) noexcept = 0;

  // Reports an entry, with the present time and thread unless it has a thread.
  virtual void report(trace_entry&& entry) noexcept = 0;

  virtual stream_facts identify(const trace_place& place) noexcept = 0;

  // The time of a finished, timed event. The tracer may take the event from the lease, to measure later ones from. The
  // caller holds a relaxed capture scope.
  virtual gpu_time locate(context_identity ctx, lease_state& event) noexcept = 0;

  // This thread's id, or 0 from inside a listener.
  virtual int reporting_thread() noexcept = 0;

  // The tracer owns a listener from add() on. After remove(), no other thread is inside it.
  virtual void add(trace_listener* listener)             = 0;
  virtual void remove(trace_listener* listener) noexcept = 0;

  // Listeners run under this lock, so it guards their data too. A thread may take it more than once.
  virtual void lock() noexcept   = 0;
  virtual void unlock() noexcept = 0;

  // For the holder of the lock, whose last unlock() then runs and deletes the work.
  virtual void defer(follow_up* work) noexcept = 0;

protected:
  ~tracer() = default;
};

// Null until the first listener. It ignores CUDA_EVENTS_DISABLE_TRACING, and outlasts the listeners.
inline tracer* installed_tracer() noexcept
{
  return static_cast<tracer*>(__atomic_load_n(&cuda_events_trace_v1.instance, __ATOMIC_ACQUIRE));
}

inline std::uint64_t new_graph_id() noexcept
{
  return __atomic_add_fetch(&cuda_events_trace_v1.last_graph_id, 1, __ATOMIC_RELAXED);
}

CUDA_EVENTS_BEGIN_FUNCTIONS

// Null while nobody listens.
inline tracer* active_tracer() noexcept
{
  return static_cast<tracer*>(active_sink());
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
