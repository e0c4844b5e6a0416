// The entry point that the driver calls through CUDA_INJECTION64_PATH, and the sanitizer's one callback.

#include "call_sites.h"
#include "graphs.h"
#include "host_watch.h"
#include "kernels.h"
#include "memory_map.h"
#include "ordering.h"
#include "stream_gates.h"

#include <cstdio>
#include <cstdlib>
#include <pthread.h>
#include <utility>

namespace races
{
namespace
{

struct registered_handler
{
  api_handler handler;
  bool per_thread;
};

std::array<registered_handler, SANITIZER_CBID_DRIVER_API_SIZE> handlers;
Sanitizer_SubscriberHandle subscriber = nullptr;
std::atomic<bool> is_forked{false};

// Not an object with a destructor, since calls are made while those are destroyed.
thread_local after_call* after_current_call = nullptr;

void count_thread()
{
  static std::atomic<int> threads{0};
  thread_local bool counted = false;
  if (const int earlier = std::exchange(counted, true) ? 0 : threads++; earlier != 0)
  {
    count_unchecked("threads", earlier == 1 ? 2 : 1);
  }
}

void enter_call(const registered_handler& known, const Sanitizer_CallbackData& data)
{
  if (++call_depth == 1)
  {
    guarded([&] {
      count_thread();
      notice_host_words();
      after_call after   = known.handler(const_cast<void*>(data.functionParams), {data.context, known.per_thread});
      after_current_call = after ? new after_call{std::move(after)} : nullptr;
    });
  }
}

void leave_call(const Sanitizer_CallbackData& data)
{
  if (const std::unique_ptr<after_call> after{call_depth == 1 ? std::exchange(after_current_call, nullptr) : nullptr};
      after)
  {
    guarded([&] { (*after)(*static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS); });
  }
  call_depth = std::max(call_depth - 1, 0); // We may have attached in the middle of a call.
}

void resource_callback(Sanitizer_CallbackId what, const void* data)
{
  const auto* const context = static_cast<const Sanitizer_ResourceContextData*>(data);
  const auto* const module  = static_cast<const Sanitizer_ResourceModuleData*>(data);
  const auto* const memory  = static_cast<const Sanitizer_ResourceMemoryData*>(data);
  switch (what)
  {
    case SANITIZER_CBID_RESOURCE_CONTEXT_CREATION_FINISHED:
      return context_created(context->context, context->device);
    case SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
      forget_patches_of(context->context);
      return context_destroyed(context->context);
    case SANITIZER_CBID_RESOURCE_MODULE_LOADED:
      return patch_module(*module);
    case SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
      return forget_module(*module);
    case SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_ALLOC:
    case SANITIZER_CBID_RESOURCE_MEMPOOL_IMPORT_POINTER:
    case SANITIZER_CBID_RESOURCE_HOST_MEMORY_ALLOC:
      return memory_allocated(*memory, what == SANITIZER_CBID_RESOURCE_HOST_MEMORY_ALLOC);
    case SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_FREE:
    case SANITIZER_CBID_RESOURCE_HOST_MEMORY_FREE:
      return memory_freed(*memory);
    default:
      return;
  }
}

void work_callback(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data)
{
  switch (domain)
  {
    case SANITIZER_CB_DOMAIN_RESOURCE:
      return resource_callback(what, data);
    case SANITIZER_CB_DOMAIN_LAUNCH:
      return launch_begins(*static_cast<const Sanitizer_LaunchData*>(data));
    case SANITIZER_CB_DOMAIN_EVENTS:
      return graph_node_uses(static_cast<const Sanitizer_EventData*>(data)->event);
    case SANITIZER_CB_DOMAIN_GRAPHS:
      if (what == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN)
      {
        return graph_node_begins(*static_cast<const Sanitizer_GraphNodeLaunchData*>(data));
      }
      return static_cast<const Sanitizer_GraphExecData*>(data)->isDeviceLaunch != 0 ? count_unchecked("device_launches")
                                                                                    : void();
    default: // A copy or a memset.
      return in_handled_call() ? void() : count_unchecked("unknown_calls");
  }
}

// A patched kernel needs callback data even when nothing is checked any more.
void ignore_launch(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data)
{
  const auto* const node = static_cast<const Sanitizer_GraphNodeLaunchData*>(data);
  const bool is_node     = domain == SANITIZER_CB_DOMAIN_GRAPHS && what == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN
                        && node->nodeType == CU_GRAPH_NODE_TYPE_KERNEL;
  if (is_node || domain == SANITIZER_CB_DOMAIN_LAUNCH)
  {
    assign_slot(is_node ? node->launchData : *static_cast<const Sanitizer_LaunchData*>(data));
  }
}

void callback(void*, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data)
{
  if (in_collector || is_forked)
  {
    return;
  }
  if (domain == SANITIZER_CB_DOMAIN_DRIVER_API)
  {
    const auto& call = *static_cast<const Sanitizer_CallbackData*>(data);
    return call.callbackSite == SANITIZER_API_ENTER ? enter_call(handlers.at(what), call) : leave_call(call);
  }
  const auto handle = [&] { work_callback(domain, what, data); };
  stopped ? ignore_launch(domain, what, data) : guarded(std::cref(handle));
}

void enable(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what)
{
  must(sanitizer.sanitizerEnableCallback(1, subscriber, domain, what), "enable a callback");
}

void end_checking()
{
  if (in_collector) // A signal handler has called exit in the middle of our work.
  {
    stopped = true;
  }
  guarded([] {
    drain();
    end_watches_in({0, ~std::uint64_t{0}});
    const auto pause = pause_reading();
    locked_session{}->end();
  });
}

void handle_forks()
{
  const auto before    = [] { is_forked ? void() : immortal<session>().mutex.lock(); };
  const auto in_parent = [] { is_forked ? void() : immortal<session>().mutex.unlock(); };
  pthread_atfork(before, in_parent, [] {
    is_forked = true;
    stopped   = true;
    unprotect_everything();
  });
}

void attach()
{
  load_libraries();
  prepare_call_sites();
  must(sanitizer.sanitizerSubscribe(&subscriber, callback, nullptr),
       "subscribe to the driver, which only one tool can");
  for (const auto watch : {watch_gates,
                           watch_graphs,
                           watch_launches,
                           watch_memory,
                           watch_node_sites,
                           watch_ordering,
                           watch_streams,
                           watch_tensor_maps,
                           watch_transfers})
  {
    watch();
  }
  must(sanitizer.sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_RESOURCE), "enable a callback");
  enable(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN);
  enable(SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_GRAPHEXEC_CREATED);
  enable(SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN);
  enable(SANITIZER_CB_DOMAIN_EVENTS, SANITIZER_CBID_EVENTS_RECORD);
  enable(SANITIZER_CB_DOMAIN_EVENTS, SANITIZER_CBID_EVENTS_STREAM_WAIT);
  enable(SANITIZER_CB_DOMAIN_MEMCPY, SANITIZER_CBID_MEMCPY_STARTING);
  enable(SANITIZER_CB_DOMAIN_MEMSET, SANITIZER_CBID_MEMSET_STARTING);
  handle_forks();
  std::atexit(end_checking);
}

} // namespace

void on_api(Sanitizer_CallbackId call, bool per_thread, api_handler handler)
{
  handlers.at(call) = {handler, per_thread};
  enable(SANITIZER_CB_DOMAIN_DRIVER_API, call);
}

void guarded(const std::function<void()>& action) noexcept
{
  if (stopped)
  {
    return;
  }
  const int saved_errno  = errno;
  const bool was_in_ours = std::exchange(in_collector, true);
  try
  {
    action();
  }
  catch (const std::exception& error)
  {
    const locked_session locked;
    locked->fail(error.what());
    unprotect_everything();
  }
  in_collector = was_in_ours;
  errno        = saved_errno;
}

} // namespace races

extern "C" [[gnu::visibility("default")]] int InitializeInjection()
{
  static std::once_flag once;
  try
  {
    std::call_once(once, [] {
      races::immortal<races::session>();
      races::stopped = false;
      races::guarded(races::attach);
    });
  }
  catch (const std::exception& error)
  {
    std::fprintf(stderr, "cuda-events races: %s\n", error.what());
  }
  return 1;
}
