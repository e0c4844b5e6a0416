// Start-up, devices and contexts.
#include "entry.h"

#include <cstdio>

namespace sim
{
namespace
{
context& primary_of(CUdevice device)
{
  require(device >= 0 && static_cast<std::size_t>(device) < state().primaries.size(), CUDA_ERROR_INVALID_DEVICE);
  return *state().primaries[device];
}

void start(context& c)
{
  if (!c.active)
  {
    c.active = true;
    c.id     = ++state().last_id;
  }
}

//! Ends all that the context owns. The handles are not reused, so that any later use is caught.
void stop(context& c)
{
  const auto streams = streams_of(c);
  c.active           = false;
  c.fault            = CUDA_ERROR_CONTEXT_IS_DESTROYED; // Drops the work that is left.
  state().progress.notify_all();
  for (const auto& s : streams)
  {
    block_until([&] { return observe(s->last); });
  }
  for (const auto& owned : all<resource>())
  {
    if (owned->owner.get() == &c)
    {
      state().objects.erase(owned->handle);
    }
  }
  c.legacy = nullptr;
  c.per_thread.clear();
  c.streams.clear();
  c.fault = CUDA_SUCCESS;
}

void push(CUcontext handle)
{
  find<context>(handle, CUDA_ERROR_INVALID_VALUE);
  thread_state& caller               = this_thread();
  caller.contexts.at(caller.depth++) = handle;
}

CUcontext top()
{
  const thread_state& caller = this_thread();
  return caller.depth == 0 ? nullptr : caller.contexts.at(caller.depth - 1);
}

int attribute(CUdevice_attribute which)
{
  switch (which)
  {
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
    case CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE:
    case CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE:
      return 1 << 16;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
      return 2'000'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
      return 4096;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 9;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
    case CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED:
      return 1;
    default:
      return 0;
  }
}

CUresult name_error(CUresult status, const char** name)
{
  *name = nullptr;
  switch (status)
  {
#define SIM_ERROR(suffix)          \
  case CUDA_ERROR_##suffix:        \
    *name = "CUDA_ERROR_" #suffix; \
    return CUDA_SUCCESS;
    SIM_ERROR(INVALID_VALUE)
    SIM_ERROR(OUT_OF_MEMORY)
    SIM_ERROR(NOT_INITIALIZED)
    SIM_ERROR(DEINITIALIZED)
    SIM_ERROR(STUB_LIBRARY)
    SIM_ERROR(NO_DEVICE)
    SIM_ERROR(INVALID_DEVICE)
    SIM_ERROR(INVALID_CONTEXT)
    SIM_ERROR(MAP_FAILED)
    SIM_ERROR(INVALID_PTX)
    SIM_ERROR(INVALID_HANDLE)
    SIM_ERROR(ILLEGAL_STATE)
    SIM_ERROR(NOT_FOUND)
    SIM_ERROR(NOT_READY)
    SIM_ERROR(ILLEGAL_ADDRESS)
    SIM_ERROR(CONTEXT_IS_DESTROYED)
    SIM_ERROR(HOST_MEMORY_ALREADY_REGISTERED)
    SIM_ERROR(HOST_MEMORY_NOT_REGISTERED)
    SIM_ERROR(LAUNCH_FAILED)
    SIM_ERROR(NOT_PERMITTED)
    SIM_ERROR(NOT_SUPPORTED)
    SIM_ERROR(STREAM_CAPTURE_UNSUPPORTED)
    SIM_ERROR(STREAM_CAPTURE_INVALIDATED)
    SIM_ERROR(STREAM_CAPTURE_MERGE)
    SIM_ERROR(STREAM_CAPTURE_UNMATCHED)
    SIM_ERROR(STREAM_CAPTURE_UNJOINED)
    SIM_ERROR(STREAM_CAPTURE_ISOLATION)
    SIM_ERROR(STREAM_CAPTURE_IMPLICIT)
    SIM_ERROR(CAPTURED_EVENT)
    SIM_ERROR(STREAM_CAPTURE_WRONG_THREAD)
    SIM_ERROR(UNKNOWN)
#undef SIM_ERROR
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

void serve_devices()
{
  serve("cuGetErrorName", [](CUresult status, const char** name) { return name_error(status, name); });
  serve("cuGetErrorString", [](CUresult, const char** text) { *text = "an error of the simulated driver"; });
  serve("cuDriverGetVersion", [](int* version) { *version = 13000; });
  serve("cuInit", [](unsigned) {
    const int devices = setting("SIMULATED_DRIVER_DEVICES", 2);
    require(devices > 0, CUDA_ERROR_NO_DEVICE);
    for (int device = 0; !state().initialised && device < devices; ++device)
    {
      const auto& c = state().primaries.emplace_back(make<context>());
      c->device     = device;
      c->primary    = true;
    }
    state().initialised = true;
  });
  serve("cuDeviceGetCount", [](int* count) { *count = static_cast<int>(state().primaries.size()); });
  serve("cuDeviceGet", [](CUdevice* device, int ordinal) { *device = primary_of(ordinal).device; });
  serve("cuDeviceGetName", [](char* name, int size, CUdevice device) {
    static_cast<void>(std::snprintf(name, size, "Simulated device %d", primary_of(device).device));
  });
  // A device is no peer of itself. No device can access device 2, so that with three or more some links are one-way.
  serve("cuDeviceCanAccessPeer", [](int* can_access, CUdevice device, CUdevice peer) {
    *can_access = primary_of(device).device != primary_of(peer).device && peer != 2 ? 1 : 0;
  });
  serve("cuDeviceGetAttribute", [](int* value, CUdevice_attribute which, CUdevice device) {
    primary_of(device);
    *value = attribute(which);
  });
  serve("cuDevicePrimaryCtxRetain", [](CUcontext* out, CUdevice device) {
    context& c = primary_of(device);
    start(c);
    ++c.retains;
    give(out, c);
  });
  serve("cuDevicePrimaryCtxRelease", [](CUdevice device) {
    context& c = primary_of(device);
    require(c.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--c.retains == 0)
    {
      stop(c);
    }
  });
  serve("cuDevicePrimaryCtxReset", [](CUdevice device) { stop(primary_of(device)); });
  serve("cuDevicePrimaryCtxGetState", [](CUdevice device, unsigned* flags, int* active) {
    *flags  = 0;
    *active = primary_of(device).active ? 1 : 0;
  });
}

//! A green context has all of the double's one SM, and its two handles are the same.
void serve_green_contexts()
{
#if CUDA_VERSION >= 12050
  serve("cuDeviceGetDevResource", [](CUdevice device, CUdevResource*, CUdevResourceType) { primary_of(device); });
  serve("cuDevSmResourceSplitByCount",
        [](CUdevResource*, unsigned*, const CUdevResource*, CUdevResource*, unsigned, unsigned) {});
  serve("cuDevResourceGenerateDesc", [](CUdevResourceDesc*, CUdevResource*, unsigned) {});
  serve("cuGreenCtxCreate", [](CUgreenCtx* out, CUdevResourceDesc, CUdevice device, unsigned) {
    const auto c = make<context>();
    c->device    = primary_of(device).device;
    c->parent    = state().primaries[device];
    start(*c->parent);
    start(*c);
    give(out, *c);
  });
  serve("cuCtxFromGreenCtx", [](CUcontext* out, CUgreenCtx green) { give(out, *find<context>(green)); });
  serve("cuGreenCtxStreamCreate", [](CUstream* out, CUgreenCtx green, unsigned flags, int priority) {
    create_stream(out, find<context>(green), flags, priority);
  });
  serve("cuGreenCtxDestroy", [](CUgreenCtx green) {
    drain(*find<context>(green));
    stop(*find<context>(green));
  });
#endif
}
} // namespace

std::shared_ptr<context> current_context()
{
  auto current = find<context>(top(), CUDA_ERROR_INVALID_CONTEXT);
  require(current->active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return current;
}

std::shared_ptr<context> root_of(const std::shared_ptr<context>& c)
{
  return c->parent ? c->parent : c;
}

void require_healthy(const context& c)
{
  require(c.fault == CUDA_SUCCESS, c.fault);
}

void serve_contexts()
{
  serve_devices();
  serve_green_contexts();
  serve("cuCtxCreate", [](CUcontext* out, CUexecAffinityParam*, int, unsigned, CUdevice device) {
    primary_of(device);
    const auto c = make<context>();
    c->device    = device;
    start(*c);
    give(out, *c);
    push(*out);
  });
  serve("cuCtxDestroy", [](CUcontext handle) {
    const auto c = find<context>(handle, CUDA_ERROR_INVALID_VALUE);
    require(!c->primary && c->active, CUDA_ERROR_INVALID_CONTEXT);
    this_thread().depth -= top() == handle ? 1 : 0;
    stop(*c); // The handle stays, to answer that the context is destroyed.
  });
  serve("cuCtxPushCurrent", [](CUcontext handle) { push(handle); });
  serve("cuCtxPopCurrent", [](CUcontext* out) {
    require(top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    if (out != nullptr)
    {
      *out = top();
    }
    --this_thread().depth;
  });
  serve("cuCtxSetCurrent", [](CUcontext handle) {
    this_thread().depth -= top() != nullptr ? 1 : 0;
    if (handle != nullptr)
    {
      push(handle);
    }
  });
  serve("cuCtxGetCurrent", [](CUcontext* out) { *out = top(); });
  serve("cuCtxGetDevice", [](CUdevice* device) {
    *device = find<context>(top(), CUDA_ERROR_INVALID_CONTEXT)->device; // Also after a reset.
  });
  serve("cuCtxGetId", [](CUcontext handle, unsigned long long* id) {
    const auto c = handle == nullptr ? current_context() : find<context>(handle);
    require(c->active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    *id = c->id;
  });
  serve("cuCtxSynchronize", [] {
    const auto c = current_context();
    for (const auto& s : streams_of(*c))
    {
      forbid_in_capture(*s);
    }
    drain(*c);
  });
}
} // namespace sim
