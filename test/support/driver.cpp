#include <support/driver.h>
#include <support/simulated.h>

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace test
{
namespace
{
void* exported_symbol(const char* name) noexcept
{
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library == nullptr ? nullptr : dlsym(library, name);
}

void* find_symbol(const char* name, int version = 12000) noexcept
{
  static auto* const find = reinterpret_cast<decltype(&cuGetProcAddress)>(exported_symbol("cuGetProcAddress_v2"));
  void* address           = nullptr;
  CUdriverProcAddressQueryResult found{};
  if (find != nullptr)
  {
    find(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found);
  }
  return address;
}
} // namespace

bool has_driver()
{
  static auto* const init   = reinterpret_cast<decltype(&cuInit)>(find_symbol("cuInit"));
  static const bool started = init != nullptr && init(0) == CUDA_SUCCESS;
  return started;
}

sim::control* simulated_driver()
{
  static auto* const get =
    reinterpret_cast<decltype(&simulated_driver_control)>(exported_symbol("simulated_driver_control"));
  return get == nullptr ? nullptr : get();
}

bool on_simulated_driver()
{
  return simulated_driver() != nullptr;
}

void* optional_driver_symbol(const char* name, int version) noexcept
{
  return has_driver() ? find_symbol(name, version) : nullptr;
}

void* driver_symbol(const char* name) noexcept
{
  void* const address = optional_driver_symbol(name, 12000);
  if (address == nullptr)
  {
    static_cast<void>(std::fprintf(stderr, "the test needs %s, but there is no driver or it lacks that\n", name));
    std::abort();
  }
  return address;
}

void check_status(CUresult status, const char* call)
{
  if (status != CUDA_SUCCESS)
  {
    throw std::runtime_error{std::string{"the test's own "} + call + " gave " + std::to_string(status)};
  }
}

int device_count()
{
  int count = 0;
  CU_CALL(cuDeviceGetCount, &count);
  return count;
}

bool primary_context_is_active(int device)
{
  unsigned flags = 0;
  int active     = 0;
  CU_CALL(cuDevicePrimaryCtxGetState, device, &flags, &active);
  return active != 0;
}

CUcontext primary_context(int device)
{
  const relaxed_scope relaxed;
  CUcontext context = nullptr;
  CU_CALL(cuDevicePrimaryCtxRetain, &context, device);
  return context;
}

void reset_device(int device)
{
  CU_CALL(cuDevicePrimaryCtxReset, device);
}

CUcontext make_context()
{
  CUcontext made = nullptr;
  using create   = CUresult(CUcontext*, CUexecAffinityParam*, int, unsigned, CUdevice);
  check_status(driver_function<create>("cuCtxCreate")(&made, nullptr, 0, 0, 0), "cuCtxCreate");
  CU_CALL(cuCtxPopCurrent, &made);
  return made;
}

CUcontext other_context()
{
  static auto* const other = make_context();
  return other;
}

CUcontext current_context()
{
  CUcontext context = nullptr;
  CU_CALL(cuCtxGetCurrent, &context);
  return context;
}

CUcontext context_of(CUstream stream)
{
  CUcontext context     = nullptr;
  const CUresult status = CU_TRY(cuStreamGetCtx, stream, &context);
  if (status == CUDA_ERROR_INVALID_CONTEXT)
  {
    return primary_context(); // A default stream, on a thread with no context.
  }
  check_status(status, "cuStreamGetCtx");
  return context;
}

CUstreamCaptureMode capture_mode()
{
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  CU_CALL(cuThreadExchangeStreamCaptureMode, &mode);
  CUstreamCaptureMode restored = mode;
  CU_CALL(cuThreadExchangeStreamCaptureMode, &restored);
  return mode;
}

context_scope::context_scope(CUcontext context)
{
  CU_CALL(cuCtxPushCurrent, context);
}

context_scope::~context_scope()
{
  CUcontext popped = nullptr;
  CU_TRY(cuCtxPopCurrent, &popped);
}

relaxed_scope::relaxed_scope()
{
  CU_CALL(cuThreadExchangeStreamCaptureMode, &mode_);
}

relaxed_scope::~relaxed_scope()
{
  CU_TRY(cuThreadExchangeStreamCaptureMode, &mode_);
}
} // namespace test
