// The objects of the simulated driver. One lock guards them all (see lock.h). Errors are thrown as CUresult.
#pragma once

#include "control.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace sim
{
struct capture;
struct stream;

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE)
{
  if (!condition)
  {
    throw otherwise;
  }
}

//! Ends the process for something that the real driver leaves undefined.
[[noreturn]] void misuse(const char* what);

struct object
{
  virtual ~object() = default;
  void* handle      = nullptr;
};

struct task;

struct context : object
{
  int device   = 0;
  bool primary = false;
  std::shared_ptr<context> parent; //!< Of a green context: its primary one, which owns all that it makes but streams.
  bool active           = false;
  int retains           = 0;
  unsigned long long id = 0;
  CUresult fault        = CUDA_SUCCESS; //!< Sticky, until a reset.
  std::shared_ptr<task> barrier; //!< What all later work waits for, after cuCtxWaitEvent.
  std::shared_ptr<stream> legacy;
  std::map<std::uint64_t, std::shared_ptr<stream>> per_thread;
  std::vector<std::weak_ptr<stream>> streams; //!< Also the default ones, and destroyed ones that still have work.
};

//! An object that ends with its context.
struct resource : object
{
  std::shared_ptr<context> owner;
};

//! One entry in a stream's queue.
struct task
{
  std::vector<std::shared_ptr<task>> after;
  std::function<bool()> ready; //!< If set, polled without the lock until it is true.
  std::function<CUresult()> run; //!< If set, called without the lock. An error is a fault of the context.
  //! How long a GPU would take for it. If negative, it takes as long as `run` does.
  std::int64_t duration_ns = 0;
  std::int64_t queued_at   = 0;
  bool takes_place         = false; //!< In the launch queue.
  bool done                = false;
  std::int64_t done_at     = 0;
  bool stamped_early       = false; //!< An event of it reads the time at which it was queued.
};

struct node : object
{
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  const object* parent = nullptr;
  std::vector<node*> after;
  std::function<void(stream&)> launch;
  void* subject = nullptr; //!< The handle of its event or child graph.
};

struct graph : object
{
  std::vector<std::shared_ptr<node>> nodes; //!< Each comes after its predecessors.
  std::vector<std::shared_ptr<graph>> children;
  bool embedded = false; //!< Owned by a node.
};

struct stream : resource, std::enable_shared_from_this<stream>
{
  unsigned long long id = 0;
  unsigned flags        = 0;
  int priority          = 0;
  std::deque<std::shared_ptr<task>> queue;
  std::shared_ptr<task> last;
  std::condition_variable has_work;
  std::shared_ptr<stream> worker; //!< The stream itself, while its thread runs.
  std::shared_ptr<capture> capturing;
  std::vector<node*> tips; //!< What the next captured node will follow.
  std::size_t places_taken = 0;
  int blocked_launches     = 0; //!< How many wait for room in the queue.
};

struct capture
{
  unsigned long long id    = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::uint64_t thread     = 0;
  bool valid               = true;
  bool ended               = false;
  std::shared_ptr<graph> result;
  std::vector<std::shared_ptr<stream>> streams; //!< The first began it.
};

//! The part of an interprocess event that lies in shared memory.
struct shared_progress
{
  std::atomic<std::uint64_t> recorded;
  std::atomic<std::uint64_t> reached;
};

struct event : resource
{
  unsigned flags = 0;
  std::shared_ptr<task> latest;
  std::shared_ptr<capture> captured; //!< Set while the latest record is a plain one in a capture.
  std::uint64_t captured_by = 0; //!< The thread that made that record.
  std::vector<node*> tips;
  std::shared_ptr<shared_progress> shared;
  int descriptor = -1; //!< Of `shared`, in the process that made it.
};

struct graph_exec : resource
{
  std::function<void(stream&)> launch;
  std::shared_ptr<task> last;
};

struct memory : resource
{
  enum class kind
  {
    device,
    pinned,
    registered
  };
  kind place  = kind::device;
  char* begin = nullptr;
  char* end   = nullptr;
  std::shared_ptr<void> storage;
};

struct module : resource
{
  std::string image;
  std::vector<std::shared_ptr<object>> functions;
};

struct function : resource
{
  std::string name;
};

//! Never destroyed, so that calls and stream threads are safe while the process exits.
struct machine
{
  std::mutex lock;
  std::condition_variable progress;
  bool initialised     = false;
  int blocked_launches = 0; //!< On all streams, without value writes and waits.
  std::vector<std::shared_ptr<context>> primaries;
  std::map<const void*, std::shared_ptr<object>> objects;
  std::vector<void*> free_handles;
  bool reuse_handles           = true;
  std::uintptr_t handles_made  = 0;
  unsigned long long last_id   = 0;
  std::int64_t clock_offset_ns = 0;
  conditions gpu;
  std::int64_t slow_clock_until = 0;
  int slow_clock_mhz            = 0;
  std::map<const void*, std::function<void(std::string)>> log_listeners;
  std::vector<std::shared_ptr<capture>> captures;
  std::vector<std::weak_ptr<memory>> ranges;
};
machine& state();

//! Has no destructor, so that it outlives every thread-local object of the program.
struct thread_state
{
  std::array<CUcontext, 64> contexts{};
  std::size_t depth                = 0;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::uint64_t id                 = 0;
  bool runs_stream                 = false;
  const char* call                 = "";
};
thread_state& this_thread();

// handles.cpp
void give_handle(const std::shared_ptr<object>& made);
void destroy(object& gone);

template <class Object>
std::shared_ptr<Object> make()
{
  auto made = std::make_shared<Object>();
  give_handle(made);
  return made;
}

template <class Object>
std::shared_ptr<Object> find(const void* handle, CUresult if_null = CUDA_ERROR_INVALID_HANDLE)
{
  require(handle != nullptr, if_null);
  const auto entry = state().objects.find(handle);
  auto found       = entry == state().objects.end() ? nullptr : std::dynamic_pointer_cast<Object>(entry->second);
  if (!found)
  {
    misuse("was given a handle that is destroyed, from before a reset, or of another kind");
  }
  return found;
}

template <class Object>
std::vector<std::shared_ptr<Object>> all()
{
  std::vector<std::shared_ptr<Object>> found;
  for (const auto& entry : state().objects)
  {
    if (auto one = std::dynamic_pointer_cast<Object>(entry.second))
    {
      found.push_back(std::move(one));
    }
  }
  return found;
}

template <class Handle>
void give(Handle* out, const object& made)
{
  *out = static_cast<Handle>(made.handle);
}

// contexts.cpp
std::shared_ptr<context> current_context();
void require_healthy(const context& c);
//! The context itself, or the parent of a green one.
std::shared_ptr<context> root_of(const std::shared_ptr<context>& c);

template <class Resource>
std::shared_ptr<Resource> make_in_current_context()
{
  auto owner = root_of(current_context());
  require_healthy(*owner);
  auto made   = make<Resource>();
  made->owner = std::move(owner);
  return made;
}

// queue.cpp
//! The time by the clock that stamps events.
std::int64_t now_ns();
std::shared_ptr<task> enqueue(stream& s, task work = {});
//! Waits for room in the launch queue, and gives one place to all that `launch` queues.
void take_place(stream& s, CUgraphNodeType type, const std::function<void(stream&)>& launch);
//! Blocks while any thread waits for room, except for a value write or wait.
void await_blocked_launches();
//! Blocks, and lets other threads into the driver meanwhile.
void block_until(const std::function<bool()>& condition);
//! Whether the task is done, or null. If so, the caller may rely on what it did.
bool observe(const std::shared_ptr<task>& work);
void finish(const std::shared_ptr<task>& work, const context& c);
void drain(context& c);
std::vector<std::shared_ptr<stream>> streams_of(context& c);
//! The latest work of the streams that `s` is implicitly ordered with.
std::vector<std::shared_ptr<task>> implicit_predecessors(stream& s);

//! What launching `work` means, for `submit` or a node.
std::function<void(stream&)> queueing(std::function<CUresult()> work, std::int64_t duration_ns = -1);

// kernels.cpp
int sm_clock_mhz();

// streams.cpp
void create_stream(CUstream* out, const std::shared_ptr<context>& owner, unsigned flags, int priority);
std::shared_ptr<stream> find_stream(CUstream handle);

// events.cpp
std::function<void(stream&)> record_action(CUevent handle);
std::function<void(stream&)> wait_action(CUevent handle);

// capture.cpp
//! Finds a stream that is about to get work, under the rules of capture.
std::shared_ptr<stream> stream_for_work(CUstream handle);
//! Runs `launch` on the stream or, in a capture, makes it a node.
void submit(stream& s, CUgraphNodeType type, std::function<void(stream&)> launch, void* subject = nullptr);
[[noreturn]] void invalidate(capture& broken, CUresult status);
void forbid_in_capture(const stream& s);
//! For the calls that the capture modes are about.
void potentially_unsafe();
void wait_for_captured(stream& s, const event& e);

// graphs.cpp
node& add_node(graph& g, std::vector<node*> after, CUgraphNodeType type, std::function<void(stream&)> launch);
node& add_node(CUgraphNode* out,
               CUgraph to,
               const CUgraphNode* after,
               std::size_t count,
               CUgraphNodeType type,
               std::function<void(stream&)> launch);
void destroy_graph(graph& g);
} // namespace sim
