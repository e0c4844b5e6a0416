// What graphs, the stopwatch, listeners and adapters ask of the process's one tracer, beyond the hook of the waits.
// It is an interface so that every shared library runs the code of whichever made the tracer.

#pragma once

#include <cuda_events/detail/driver/context.h>
#include <cuda_events/detail/driver/trace_hook.h>
#include <cuda_events/trace_entry.h>

// The tracer may be of another release, so these layouts and the order of the virtual functions are fixed.
CUDA_EVENTS_BEGIN_STABLE
namespace detail
{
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

// A timed event that the tracer may keep, which it shows by setting `event` to null. It then destroys the event.
// Release 1.0 has a class of another name here, hence may_alias.
struct __attribute__((__may_alias__)) offered_event
{
  void* free_list   = nullptr; // Release 1.0's tracer takes this too: see event_locator.h. Later ones leave it alone.
  cudaEvent_t event = nullptr;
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

  // The time of a finished, timed event. It may keep the event, to measure later ones from.
  virtual gpu_time locate(context_identity ctx, offered_event& offer) noexcept = 0;

  // This thread's id, or 0 from inside a listener.
  virtual int reporting_thread() noexcept = 0;

  // The tracer owns a listener from add() on. After remove(), no other thread is inside it.
  virtual void add(trace_listener* listener)             = 0;
  virtual void remove(trace_listener* listener) noexcept = 0;

  // Listeners run under this lock, so it guards their data too. A thread may take it more than once.
  virtual void lock() noexcept   = 0;
  virtual void unlock() noexcept = 0;

protected:
  ~tracer() = default;
};
} // namespace detail
CUDA_EVENTS_END_STABLE

CUDA_EVENTS_BEGIN_DETAIL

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
