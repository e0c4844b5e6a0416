// Initialisation, the one device, and its contexts.

#include "memory.h"
#include "objects.h"

#include <cstdlib>
#include <dlfcn.h>
#include <utility>

namespace scripted
{
namespace
{

// The driver is still called while a thread's objects are destroyed, so this has no destructor.
std::vector<CUcontext>& context_stack()
{
  thread_local auto* const stack = new std::vector<CUcontext>;
  return *stack;
}

struct primary_context
{
  CUctx_st context; // It keeps its address over a reset.
  int references = 0;
};

void announce_context(Sanitizer_CallbackId what, CUcontext context)
{
  const Sanitizer_ResourceContextData data{context, nullptr, 0};
  deliver(SANITIZER_CB_DOMAIN_RESOURCE, what, &data);
}

void start_context(CUcontext context)
{
  context->error = CUDA_SUCCESS;
  announce_context(SANITIZER_CBID_RESOURCE_CONTEXT_CREATION_STARTING, context);
  announce_context(SANITIZER_CBID_RESOURCE_CONTEXT_CREATION_FINISHED, context);
}

// The object stays, so that a later use is an error.
void end_context(CUcontext context)
{
  announce_context(SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context);
  discard_work_of(context);
  free_memory_of(context);
  context->leaves.clear();
  announce_context(SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_FINISHED, context);
}

void inject_tool()
{
  const char* const path = std::getenv("CUDA_INJECTION64_PATH");
  void* const tool       = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  if (void* const initialize = tool != nullptr ? dlsym(tool, "InitializeInjection") : nullptr)
  {
    reinterpret_cast<int (*)()>(initialize)();
  }
}

} // namespace

CUcontext current_context()
{
  return context_stack().empty() ? nullptr : context_stack().back();
}

CUcontext required_context()
{
  require(current_context() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  return current_context();
}

SCRIPTED_FUNCTION(cuInit)
{
  if (static bool started = false; !std::exchange(started, true))
  {
    std::atexit([] { is_shut_down = true; });
    start_host_thread();
    global<std::mutex>().unlock();
    inject_tool();
    global<std::mutex>().lock();
    if (is_scripted("list", "callbacks"))
    {
      list_enabled_callbacks();
    }
  }
}

extern "C" CUresult cuGetErrorName(CUresult error, const char** pStr) // NOLINT(readability-identifier-naming)
{
  const std::lock_guard lock{global<std::mutex>()};
  auto& names = global<std::map<CUresult, std::string>>();
  *pStr       = names.try_emplace(error, "CUDA error " + std::to_string(error)).first->second.c_str();
  return CUDA_SUCCESS;
}

SCRIPTED_FUNCTION(cuDevicePrimaryCtxRetain)
{
  auto& primary = global<primary_context>();
  *given.pctx   = &primary.context;
  if (primary.references++ == 0)
  {
    start_context(&primary.context);
  }
}

SCRIPTED_FUNCTION(cuDevicePrimaryCtxRelease)
{
  auto& primary = global<primary_context>();
  require(primary.references > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--primary.references == 0)
  {
    end_context(&primary.context);
  }
}

SCRIPTED_FUNCTION(cuDevicePrimaryCtxReset)
{
  if (auto& primary = global<primary_context>(); std::exchange(primary.references, 0) != 0)
  {
    end_context(&primary.context);
  }
}

SCRIPTED_FUNCTION(cuCtxCreate)
{
  *given.pctx = context_stack().emplace_back(new CUctx_st);
  start_context(*given.pctx);
}

SCRIPTED_FUNCTION(cuCtxDestroy)
{
  end_context(given.ctx);
  if (current_context() == given.ctx)
  {
    context_stack().pop_back();
  }
}

SCRIPTED_FUNCTION(cuCtxPushCurrent)
{
  require(given.ctx != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  context_stack().push_back(given.ctx);
}

SCRIPTED_FUNCTION(cuCtxPopCurrent)
{
  *given.pctx = required_context();
  context_stack().pop_back();
}

SCRIPTED_FUNCTION(cuCtxSetCurrent)
{
  if (!context_stack().empty())
  {
    context_stack().pop_back();
  }
  if (given.ctx != nullptr)
  {
    context_stack().push_back(given.ctx);
  }
}

SCRIPTED_FUNCTION(cuCtxGetCurrent)
{
  *given.pctx = current_context();
}

SCRIPTED_FUNCTION(cuCtxGetDevice_v2)
{
  *given.device = 0;
}

SCRIPTED_FUNCTION(cuCtxGetStreamPriorityRange)
{
  *given.leastPriority    = 0;
  *given.greatestPriority = -5;
}

struct cuCtxSynchronize_params
{};

SCRIPTED_FUNCTION(cuCtxSynchronize)
{
  wait_for(required_context());
}

SCRIPTED_FUNCTION(cuCtxSynchronize_v2)
{
  wait_for(given.ctx != nullptr ? given.ctx : required_context());
}

} // namespace scripted
