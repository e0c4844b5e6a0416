// Finds the driver and its functions at run time, so that nothing links libcuda and no header starts CUDA.

#pragma once

#include <cuda_events/detail/driver/residency.h>

#include <dlfcn.h>
#include <pthread.h>

CUDA_EVENTS_BEGIN_DETAIL

// What a driver call gave. The driver and the runtime number their errors alike.
struct result
{
  cudaError_t status;
  const char* call;
};

// Set in the child of a process that had started the driver. Neither the driver's state nor pinned memory is valid
// there, yet the destructors of inherited objects still run.
inline bool in_forked_child = false;

using symbol_finder = int (*)(const char*, void**, int, unsigned long long, int*);

struct driver_library
{
  symbol_finder find;
  result started;
};

// A later driver gives some names a new signature; asking for a version keeps the one that we declare.
inline constexpr int pinned_driver_version = 12000;

// The driver's prototypes use enums and handles of cuda.h where ours use the same bits under other names.
#ifdef __clang__
#  define CUDA_EVENTS_CALLS_DRIVER __attribute__((no_sanitize("function")))
#else
#  define CUDA_EVENTS_CALLS_DRIVER
#endif

CUDA_EVENTS_CALLS_DRIVER inline result
find_symbol(symbol_finder find, const char* name, int version, void*& address) noexcept
{
  // We always name a default stream by its handle, so the legacy variant of each function serves every translation
  // unit.
  constexpr unsigned long long legacy_variant = 1;
  int found                                   = 0;
  const auto status = static_cast<cudaError_t>(find(name, &address, version, legacy_variant, &found));
  if (status == cudaErrorSymbolNotFound || (status == cudaSuccess && address == nullptr))
  {
    return {cudaErrorCallRequiresNewerDriver, name};
  }
  return {status, name};
}

CUDA_EVENTS_CALLS_DRIVER inline driver_library start_driver() noexcept
{
  void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr)
  {
    return {nullptr, {cudaErrorInsufficientDriver, "dlopen"}};
  }
  const auto find = reinterpret_cast<symbol_finder>(::dlsym(library, "cuGetProcAddress_v2"));
  if (find == nullptr)
  {
    return {nullptr, {cudaErrorCallRequiresNewerDriver, "cuGetProcAddress_v2"}};
  }
  static bool watches_forks = false;
  if (!__atomic_exchange_n(&watches_forks, true, __ATOMIC_RELAXED))
  {
    keep_loaded_if_shared(&in_forked_child); // dlclose removes a library's fork handlers.
    ::pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });
  }
  void* init   = nullptr;
  result found = find_symbol(find, "cuInit", pinned_driver_version, init);
  if (found.status == cudaSuccess)
  {
    found.status = static_cast<cudaError_t>(reinterpret_cast<int (*)(unsigned)>(init)(0));
  }
  return {find, found};
}

// Starts the driver on first use. It is never unloaded: destructors of the user's statics still need it.
//
// Threads that come at once each start it, which is harmless. A lock here would be taken both before the dynamic
// loader's and, from the constructor of a plugin's static, after it; and a forked child could inherit it.
CUDA_EVENTS_COLD inline result load_symbol(const char* name, int version, void*& slot) noexcept
{
  static symbol_finder started = nullptr;
  symbol_finder find           = __atomic_load_n(&started, __ATOMIC_ACQUIRE);
  if (find == nullptr)
  {
    const driver_library library = start_driver();
    if (library.started.status != cudaSuccess)
    {
      return library.started;
    }
    __atomic_store_n(&started, find = library.find, __ATOMIC_RELEASE);
  }
  void* address      = nullptr;
  const result found = find_symbol(find, name, version, address);
  if (found.status == cudaSuccess)
  {
    __atomic_store_n(&slot, address, __ATOMIC_RELEASE);
  }
  return found;
}

// One driver function, looked up at its first call. It never throws, so destructors may call it.
template <class... Args>
class driver_call
{
public:
  constexpr explicit driver_call(const char* name, int version = pinned_driver_version) noexcept
      : name_(name)
      , version_(version)
  {}

  CUDA_EVENTS_CALLS_DRIVER result operator()(Args... args) noexcept
  {
    if (CUDA_EVENTS_UNLIKELY(in_forked_child))
    {
      return {cudaErrorInitializationError, name_};
    }
    void* address = __atomic_load_n(&address_, __ATOMIC_ACQUIRE);
    if (CUDA_EVENTS_UNLIKELY(address == nullptr))
    {
      const result found = load_symbol(name_, version_, address_);
      address            = __atomic_load_n(&address_, __ATOMIC_ACQUIRE);
      if (address == nullptr)
      {
        return found;
      }
    }
    return {static_cast<cudaError_t>(reinterpret_cast<int (*)(Args...)>(address)(args...)), name_};
  }

private:
  void* address_ = nullptr;
  const char* name_;
  int version_;
};

CUDA_EVENTS_END_DETAIL
