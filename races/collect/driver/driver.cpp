#include "driver.h"

#include "../../../common/imports.h"

#include <dlfcn.h>

namespace races
{
namespace
{

void* open_library(const char* path)
{
  void* const library = dlopen(path, RTLD_NOW);
  return library != nullptr ? library : throw std::runtime_error{dlerror()};
}

template <class Function>
void resolve(void* library, const char* name, Function& function)
{
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr)
  {
    throw std::runtime_error{std::string{name} + " is missing; the checker needs a driver for CUDA 13.0 or later"};
  }
}

} // namespace

// cuda.h renames many functions, so the name is expanded before it is quoted.
#define RACES_QUOTE(name)          #name
#define RACES_FROM_DRIVER(name)    resolve(cuda, RACES_QUOTE(name), name);
#define RACES_FROM_SANITIZER(name) resolve(tool, RACES_QUOTE(name), name);

void driver_api::load(const char* sanitizer_path)
{
  void* const cuda = open_library("libcuda.so.1");
  RACES_DRIVER_FUNCTIONS(RACES_FROM_DRIVER)
  void* const tool = open_library(sanitizer_path);
  RACES_SANITIZER_FUNCTIONS(RACES_FROM_SANITIZER)
  // An exit handler that it registers later would run before ours, and wait for a kernel that never ends.
  int (*const ignore)(void (*)(void*), void*, void*) = [](void (*)(void*), void*, void*) { return 0; };
  common::redirect_import(tool, "__cxa_atexit", reinterpret_cast<void*>(ignore));
}

void driver_api::must(CUresult result, const char* action) const
{
  if (const char* name = "an unknown error"; result != CUDA_SUCCESS)
  {
    const char* known = nullptr;
    name              = cuGetErrorName(result, &known) == CUDA_SUCCESS ? known : name;
    throw std::runtime_error{std::string{"cannot "} + action + ": " + name};
  }
}

void driver_api::must(SanitizerResult result, const char* action) const
{
  if (const char* name = "an unknown error"; result != SANITIZER_SUCCESS)
  {
    sanitizerGetResultString(result, &name);
    throw std::runtime_error{std::string{"cannot "} + action + ": " + name};
  }
}

context_scope::context_scope(const driver_api& driver, CUcontext context)
    : driver_(driver)
    , pushed_(driver.cuCtxPushCurrent(context) == CUDA_SUCCESS)
{
  driver_.cuThreadExchangeStreamCaptureMode(&mode_);
}

context_scope::~context_scope()
{
  driver_.cuThreadExchangeStreamCaptureMode(&mode_);
  if (CUcontext popped = nullptr; pushed_)
  {
    driver_.cuCtxPopCurrent(&popped);
  }
}

} // namespace races
