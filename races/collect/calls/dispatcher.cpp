#include "dispatcher.h"

#include "graph_calls.h"
#include "launch_calls.h"
#include "memory_calls.h"
#include "ordering_calls.h"

#include <utility>

namespace races
{
namespace
{

void resource_callback(collector& tool, Sanitizer_CallbackId what, const void* data)
{
  const auto* const context = static_cast<const Sanitizer_ResourceContextData*>(data);
  const auto* const module  = static_cast<const Sanitizer_ResourceModuleData*>(data);
  const auto* const memory  = static_cast<const Sanitizer_ResourceMemoryData*>(data);
  switch (what)
  {
    case SANITIZER_CBID_RESOURCE_CONTEXT_CREATION_FINISHED:
      return tool.streams.add_context(context->context, context->device);
    case SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
      tool.patches.forget(context->context);
      tool.copies.forget(context->context);
      return context_destroyed(tool, context->context);
    case SANITIZER_CBID_RESOURCE_MODULE_LOADED:
      tool.code.add(*module);
      if (!tool.options.mark_all)
      {
        tool.copies.add(*module);
      }
      return tool.patches.patch(*module);
    case SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
      tool.patches.forget(module->module);
      tool.copies.forget(module->module);
      tool.code.forget(module->module);
      return tool.arguments.forget_functions();
    case SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_ALLOC:
    case SANITIZER_CBID_RESOURCE_MEMPOOL_IMPORT_POINTER:
    case SANITIZER_CBID_RESOURCE_HOST_MEMORY_ALLOC:
      return memory_allocated(tool, *memory, what == SANITIZER_CBID_RESOURCE_HOST_MEMORY_ALLOC);
    case SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_FREE:
    case SANITIZER_CBID_RESOURCE_HOST_MEMORY_FREE:
      return memory_freed(tool, *memory);
    default:
      return;
  }
}

void work_callback(collector& tool, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data)
{
  switch (domain)
  {
    case SANITIZER_CB_DOMAIN_RESOURCE:
      return resource_callback(tool, what, data);
    case SANITIZER_CB_DOMAIN_LAUNCH:
      return launch_begins(tool, *static_cast<const Sanitizer_LaunchData*>(data));
    case SANITIZER_CB_DOMAIN_EVENTS:
      return graph_node_uses(static_cast<const Sanitizer_EventData*>(data)->event);
    case SANITIZER_CB_DOMAIN_GRAPHS:
      if (what == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN)
      {
        return graph_node_begins(tool, *static_cast<const Sanitizer_GraphNodeLaunchData*>(data));
      }
      return tool.session.count_unchecked(
        reason::device_launches, static_cast<const Sanitizer_GraphExecData*>(data)->isDeviceLaunch != 0 ? 1 : 0);
    default: // A copy or a memset.
      return tool.session.count_unchecked(reason::unknown_calls, in_handled_call() ? 0 : 1);
  }
}

// A patched kernel needs callback data even when nothing is checked any more.
void ignore_launch(collector& tool, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data)
{
  const auto* const node = static_cast<const Sanitizer_GraphNodeLaunchData*>(data);
  const bool is_node     = domain == SANITIZER_CB_DOMAIN_GRAPHS && what == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN
                        && node->nodeType == CU_GRAPH_NODE_TYPE_KERNEL;
  if (is_node || domain == SANITIZER_CB_DOMAIN_LAUNCH)
  {
    tool.reader.assign_slot(is_node ? node->launchData : *static_cast<const Sanitizer_LaunchData*>(data));
  }
}

} // namespace

dispatcher::dispatcher(collector& tool)
    : tool_(tool)
{
  for (const auto add : {add_gate_handlers, add_graph_handlers, add_launch_handlers})
  {
    add(table_);
  }
  for (call_table::row& each : table_.rows)
  {
    each.may_issue = each.handler != nullptr;
  }
  for (const auto add : {add_memory_handlers,
                         add_node_handlers,
                         add_ordering_handlers,
                         add_other_stream_handlers,
                         add_transfer_handlers})
  {
    add(table_);
  }
  if (!tool.options.mark_all)
  {
    tool.session.on_memory_use = [&tool](const operation& op) { return tool.selection.prepare_operation(op); };
  }
  tool.session.after_failure = [&tool] { tool.pages.remove_all(); };
}

void dispatcher::subscribe()
{
  driver_api& driver = tool_.driver;
  driver.load(tool_.options.sanitizer.c_str());
  const auto callback = [](void* self, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data) {
    static_cast<dispatcher*>(self)->receive(domain, what, data);
  };
  Sanitizer_SubscriberHandle subscriber = nullptr;
  driver.must(driver.sanitizerSubscribe(&subscriber, callback, this),
              "subscribe to the driver, which only one tool can");
  const auto enable = [&](Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what) {
    driver.must(driver.sanitizerEnableCallback(1, subscriber, domain, what), "enable a callback");
  };
  for (Sanitizer_CallbackId call = 0; call < table_.rows.size(); ++call)
  {
    if (table_.rows[call].handler != nullptr)
    {
      enable(SANITIZER_CB_DOMAIN_DRIVER_API, call);
    }
  }
  driver.must(driver.sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_RESOURCE), "enable a callback");
  enable(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN);
  enable(SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_GRAPHEXEC_CREATED);
  enable(SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN);
  enable(SANITIZER_CB_DOMAIN_EVENTS, SANITIZER_CBID_EVENTS_RECORD);
  enable(SANITIZER_CB_DOMAIN_EVENTS, SANITIZER_CBID_EVENTS_STREAM_WAIT);
  enable(SANITIZER_CB_DOMAIN_MEMCPY, SANITIZER_CBID_MEMCPY_STARTING);
  enable(SANITIZER_CB_DOMAIN_MEMSET, SANITIZER_CBID_MEMSET_STARTING);
}

void dispatcher::enter_call(const call_table::row& known, const Sanitizer_CallbackData& data)
{
  thread_state& thread = this_thread();
  if (++thread.call_depth != 1)
  {
    return;
  }
  const auto enter = [&] {
    thread.is_issuing = known.may_issue;
    if (thread.is_issuing)
    {
      tool_.copies.begin_issuing();
    }
    thread.site = 0;
    tool_.host.poll_words();
    after_call after = known.handler(tool_, const_cast<void*>(data.functionParams), {data.context, known.per_thread});
    thread.after_current_call = after ? new after_call{std::move(after)} : nullptr;
  };
  tool_.session.guarded(std::cref(enter));
}

void dispatcher::leave_call(const Sanitizer_CallbackData& data)
{
  thread_state& thread = this_thread();
  if (thread.call_depth == 1 && thread.after_current_call != nullptr)
  {
    const std::unique_ptr<after_call> after{std::exchange(thread.after_current_call, nullptr)};
    tool_.session.guarded([&] { (*after)(*static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS); });
  }
  if (thread.call_depth == 1)
  {
    thread.allocation = {};
    thread.site       = 0;
    if (thread.has_worked && !std::exchange(thread.is_counted, true))
    {
      tool_.session.guarded([&] { tool_.libraries.count_thread(); });
    }
    if (tool_.session.has_new_findings.load(std::memory_order_relaxed))
    {
      tool_.session.guarded([&] { tool_.names.ask_soon(); });
    }
    if (std::exchange(thread.is_issuing, false))
    {
      tool_.copies.end_issuing();
    }
    if (thread.has_open_pages)
    {
      tool_.session.guarded([&] { tool_.accesses.end_call(); });
    }
  }
  thread.call_depth = std::max(thread.call_depth - 1, 0); // We may have attached in the middle of a call.
}

void dispatcher::receive(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data)
{
  if (this_thread().in_collector || is_forked_)
  {
    return;
  }
  if (domain == SANITIZER_CB_DOMAIN_DRIVER_API)
  {
    const auto& call = *static_cast<const Sanitizer_CallbackData*>(data);
    return call.callbackSite == SANITIZER_API_ENTER ? enter_call(table_.rows.at(what), call) : leave_call(call);
  }
  if (tool_.session.stopped)
  {
    return ignore_launch(tool_, domain, what, data);
  }
  const auto handle = [&] { work_callback(tool_, domain, what, data); };
  tool_.session.guarded(std::cref(handle));
}

void dispatcher::end_checking()
{
  if (this_thread().in_collector) // A signal handler has called exit in the middle of our work.
  {
    tool_.session.stopped = true;
  }
  tool_.session.guarded([this] {
    tool_.reader.drain();
    tool_.watch.end_watches_in(everywhere);
    const auto pause = tool_.reader.pause_reading();
    const auto lock  = tool_.session.lock();
    tool_.session.end();
    tool_.pages.remove_all();
  });
}

void dispatcher::before_fork()
{
  if (!is_forked_)
  {
    tool_.session.mutex.lock();
  }
}

void dispatcher::after_fork(bool in_child)
{
  if (in_child)
  {
    is_forked_            = true;
    tool_.session.stopped = true;
    tool_.pages.remove_all();
  }
  else if (!is_forked_)
  {
    tool_.session.mutex.unlock();
  }
}

} // namespace races
