// Keeps a shared library loaded once the rest of the process depends on its code or its variables.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <dlfcn.h>

// Each shared library runs its own copy of such a function, whatever the others export.
#define CUDA_EVENTS_PER_LIBRARY __attribute__((visibility("hidden")))

CUDA_EVENTS_BEGIN_DETAIL

CUDA_EVENTS_PER_LIBRARY inline bool kept_loaded = false;

// Makes dlclose leave the calling code's library in place. The first call takes the dynamic loader's lock, under which
// the constructors of statics run, so the caller must hold no lock of ours.
CUDA_EVENTS_PER_LIBRARY inline void keep_loaded() noexcept
{
  if (CUDA_EVENTS_UNLIKELY(!__atomic_load_n(&kept_loaded, __ATOMIC_ACQUIRE)))
  {
    if (::Dl_info library{}; ::dladdr(&kept_loaded, &library) != 0)
    {
      ::dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
      ::dlerror(); // It fails for the main program, which needs no such help.
    }
    __atomic_store_n(&kept_loaded, true, __ATOMIC_RELEASE);
  }
}

// The same, if another library holds that variable, which the calling code is about to take care of for both.
CUDA_EVENTS_PER_LIBRARY inline void keep_loaded_if_shared(const void* variable) noexcept
{
  static const char here = 0;
  ::Dl_info own{};
  ::Dl_info holder{};
  if (::dladdr(&here, &own) != 0 && ::dladdr(variable, &holder) != 0 && own.dli_fbase != holder.dli_fbase)
  {
    keep_loaded();
  }
}

CUDA_EVENTS_END_DETAIL
