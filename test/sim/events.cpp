// Events, also between processes.
#include "entry.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <random>

namespace sim
{
namespace
{
//! What a CUipcEventHandle holds. The importer opens the exporter's memory file through /proc.
struct exported
{
  std::uint64_t magic;
  pid_t process;
  int descriptor;
};
constexpr std::uint64_t exported_magic = 0x746e6576652d6d73;

std::shared_ptr<shared_progress> map_progress(int descriptor)
{
  void* const page = mmap(nullptr, sizeof(shared_progress), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  require(page != MAP_FAILED, CUDA_ERROR_MAP_FAILED);
  return {static_cast<shared_progress*>(page), [descriptor](shared_progress* mapped) {
            munmap(mapped, sizeof(shared_progress));
            close(descriptor);
          }};
}

//! Tells whether the latest record so far, by any process, has been reached.
std::function<bool()> shared_condition(const event& e)
{
  return [shared = e.shared, ticket = e.shared->recorded.load()] { return shared->reached.load() >= ticket; };
}

std::int64_t event_duration(const event& e)
{
  static std::minstd_rand random; // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  const conditions& gpu    = state().gpu;
  const std::int64_t delay = gpu.delay_ns + std::uniform_int_distribution<std::int64_t>{0, gpu.jitter_ns}(random);
  return (e.flags & CU_EVENT_DISABLE_TIMING) != 0 ? 0 : event_ns + delay;
}

void record_now(stream& s, event& e)
{
  task mark;
  mark.duration_ns = event_duration(e);
  if (e.shared)
  {
    mark.run = [shared = e.shared, ticket = ++e.shared->recorded] {
      shared->reached = std::max(shared->reached.load(), ticket);
      return CUDA_SUCCESS;
    };
  }
  e.latest   = enqueue(s, std::move(mark));
  e.captured = nullptr;
}

void wait_now(stream& s, const event& e)
{
  task wait;
  if (e.shared)
  {
    wait.ready = shared_condition(e);
  }
  else
  {
    wait.after = {e.latest};
  }
  enqueue(s, std::move(wait));
}

//! For a node, which must not outlive its event. The handle alone might by then name another event.
template <class Action>
std::function<void(stream&)> on_event(CUevent handle, Action action)
{
  return [e = find<event>(handle), action](stream& s) {
    if (find<event>(e->handle) != e)
    {
      misuse("launched a graph whose event has been destroyed");
    }
    action(s, *e);
  };
}

//! Finds an event that is to be recorded or destroyed. If it is in an open capture, the real driver takes it out of
//! that without a lock, and crashes if the capturing thread is in a call just then.
std::shared_ptr<event> find_to_change(CUevent handle)
{
  auto e            = find<event>(handle);
  const auto caller = this_thread().id;
  if (e->captured && !e->captured->ended && caller != e->captured_by && caller != e->captured->thread)
  {
    misuse("was given an event that another thread has recorded in a capture that is still open");
  }
  return e;
}

void record(CUevent handle, CUstream on, unsigned flags)
{
  const auto e = find_to_change(handle);
  const auto s = stream_for_work(on);
  require(e->owner == root_of(s->owner), CUDA_ERROR_INVALID_HANDLE);
  if (flags == CU_EVENT_RECORD_EXTERNAL)
  {
    require(s->capturing != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    submit(*s, CU_GRAPH_NODE_TYPE_EVENT_RECORD, record_action(handle), handle);
  }
  else if (s->capturing)
  {
    e->captured    = s->capturing;
    e->captured_by = this_thread().id;
    e->tips        = s->tips;
  }
  else if ((e->flags & CU_EVENT_DISABLE_TIMING) != 0)
  {
    record_now(*s, *e);
  }
  else
  {
    take_place(*s, CU_GRAPH_NODE_TYPE_EVENT_RECORD, [&](stream& target) { record_now(target, *e); });
  }
}

//! It follows all the work in the context, on a stream that nothing else uses.
void record_context(CUcontext in, CUevent handle)
{
  const auto e     = find_to_change(handle);
  const auto owner = find<context>(in);
  require(e->owner == root_of(owner), CUDA_ERROR_INVALID_HANDLE);
  task everything;
  for (const auto& s : streams_of(*owner))
  {
    forbid_in_capture(*s);
    everything.after.push_back(s->last);
  }
  const auto own = std::make_shared<stream>();
  own->owner     = owner;
  own->flags     = CU_STREAM_NON_BLOCKING;
  owner->streams.push_back(own);
  // With many streams in use, an H100 completes the event at the right time, but often stamps it long before.
  const bool many_streams = everything.after.size() > 32;
  enqueue(*own, std::move(everything));
  record_now(*own, *e);
  e->latest->stamped_early = many_streams;
}

//! What a host query or wait of the event is about.
std::function<bool()> host_condition(CUevent handle)
{
  const auto e = find<event>(handle);
  if (e->captured)
  {
    require(!e->captured->ended);
    invalidate(*e->captured, CUDA_ERROR_CAPTURED_EVENT);
  }
  potentially_unsafe();
  return [owner = e->owner, latest = e->latest, shared = e->shared ? shared_condition(*e) : nullptr] {
    require_healthy(*owner);
    return (!shared || shared()) && observe(latest);
  };
}

CUresult elapsed(float* milliseconds, CUevent from, CUevent to)
{
  const auto start = find<event>(from);
  const auto end   = find<event>(to);
  require_healthy(*start->owner);
  for (const auto& e : {start, end})
  {
    if (e->captured && !e->captured->ended)
    {
      invalidate(*e->captured, CUDA_ERROR_CAPTURED_EVENT);
    }
    require(!e->captured);
    require(e->latest && (e->flags & CU_EVENT_DISABLE_TIMING) == 0 && e->owner == start->owner,
            CUDA_ERROR_INVALID_HANDLE);
  }
  potentially_unsafe();
  if (!observe(start->latest) || !observe(end->latest))
  {
    return CUDA_ERROR_NOT_READY;
  }
  const auto stamp = [](const task& mark) { return mark.stamped_early ? mark.queued_at : mark.done_at; };
  *milliseconds    = static_cast<float>(static_cast<double>(stamp(*end->latest) - stamp(*start->latest)) / 1e6);
  return CUDA_SUCCESS;
}

void serve_interprocess()
{
  serve("cuIpcGetEventHandle", [](CUipcEventHandle* out, CUevent handle) {
    const auto e = find<event>(handle);
    current_context();
    require(e->descriptor >= 0, CUDA_ERROR_INVALID_HANDLE);
    const exported description{exported_magic, getpid(), e->descriptor};
    *out = {};
    std::memcpy(out, &description, sizeof description);
  });
  serve("cuIpcOpenEventHandle", [](CUevent* out, CUipcEventHandle handle) {
    current_context();
    exported from{};
    std::memcpy(&from, &handle, sizeof from);
    require(from.magic == exported_magic);
    require(from.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
    const std::string path = "/proc/" + std::to_string(from.process) + "/fd/" + std::to_string(from.descriptor);
    auto shared            = map_progress(open(path.c_str(), O_RDWR | O_CLOEXEC));
    const auto e           = make_in_current_context<event>();
    e->flags               = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING;
    e->shared              = std::move(shared);
    give(out, *e);
  });
}
} // namespace

std::function<void(stream&)> record_action(CUevent handle)
{
  return on_event(handle, record_now);
}

std::function<void(stream&)> wait_action(CUevent handle)
{
  return on_event(handle, wait_now);
}

void serve_events()
{
  serve_interprocess();
  serve("cuEventCreate", [](CUevent* out, unsigned flags) {
    const bool interprocess = (flags & CU_EVENT_INTERPROCESS) != 0;
    require(flags < 8 && (!interprocess || (flags & CU_EVENT_DISABLE_TIMING) != 0));
    await_blocked_launches();
    const auto e = make_in_current_context<event>();
    e->flags     = flags;
    if (interprocess)
    {
      e->descriptor = memfd_create("simulated event", MFD_CLOEXEC);
      require(ftruncate(e->descriptor, sizeof(shared_progress)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
      e->shared = map_progress(e->descriptor);
    }
    give(out, *e);
  });
  serve("cuEventDestroy", [](CUevent handle) {
    await_blocked_launches();
    destroy(*find_to_change(handle));
  });
  serve("cuEventRecord", [](CUevent handle, CUstream on) { record(handle, on, 0); });
  serve("cuEventRecordWithFlags", [](CUevent handle, CUstream on, unsigned flags) { record(handle, on, flags); });
  serve("cuCtxRecordEvent", [](CUcontext in, CUevent handle) { record_context(in, handle); });
  serve("cuCtxWaitEvent", [](CUcontext in, CUevent handle) {
    const auto owner = find<context>(in);
    for (const auto& s : streams_of(*owner))
    {
      forbid_in_capture(*s);
    }
    owner->barrier = find<event>(handle)->latest;
  });
  serve("cuEventQuery", [](CUevent handle) { return host_condition(handle)() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; });
  serve("cuEventSynchronize", [](CUevent handle) { block_until(host_condition(handle)); });
  serve("cuEventElapsedTime",
        [](float* milliseconds, CUevent start, CUevent end) { return elapsed(milliseconds, start, end); });
  serve("cuStreamWaitEvent", [](CUstream on, CUevent handle, unsigned flags) {
    const auto e = find<event>(handle);
    const auto s = stream_for_work(on);
    if (flags == CU_EVENT_WAIT_EXTERNAL)
    {
      require(s->capturing != nullptr, CUDA_ERROR_ILLEGAL_STATE);
      submit(*s, CU_GRAPH_NODE_TYPE_WAIT_EVENT, wait_action(handle), handle);
    }
    else if (e->captured)
    {
      wait_for_captured(*s, *e);
    }
    else if (!s->capturing)
    {
      wait_now(*s, *e);
    }
    else if (e->latest)
    {
      invalidate(*s->capturing, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
  });
}
} // namespace sim
