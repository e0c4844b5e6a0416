#include "libraries.h"

#include <cstdlib>
#include <dlfcn.h>

namespace races
{
namespace
{

void* open_library(const char* path)
{
  void* const library = dlopen(path != nullptr ? path : "libsanitizer-public.so", RTLD_NOW);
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
#define RACES_FROM_DRIVER(name)    resolve(cuda, RACES_QUOTE(name), driver.name);
#define RACES_FROM_SANITIZER(name) resolve(tool, RACES_QUOTE(name), sanitizer.name);

void load_libraries()
{
  void* const cuda = open_library("libcuda.so.1");
  RACES_DRIVER_FUNCTIONS(RACES_FROM_DRIVER)
  void* const tool = open_library(std::getenv("CUDA_EVENTS_RACES_SANITIZER"));
  RACES_SANITIZER_FUNCTIONS(RACES_FROM_SANITIZER)
}

void must(CUresult result, const char* action)
{
  if (const char* name = "an unknown error"; result != CUDA_SUCCESS)
  {
    const char* known = nullptr;
    name              = driver.cuGetErrorName(result, &known) == CUDA_SUCCESS ? known : name;
    throw std::runtime_error{std::string{"cannot "} + action + ": " + name};
  }
}

void must(SanitizerResult result, const char* action)
{
  if (const char* name = "an unknown error"; result != SANITIZER_SUCCESS)
  {
    sanitizer.sanitizerGetResultString(result, &name);
    throw std::runtime_error{std::string{"cannot "} + action + ": " + name};
  }
}

context_scope::context_scope(CUcontext context)
    : pushed_(driver.cuCtxPushCurrent(context) == CUDA_SUCCESS)
{
  driver.cuThreadExchangeStreamCaptureMode(&mode_);
}

context_scope::~context_scope()
{
  driver.cuThreadExchangeStreamCaptureMode(&mode_);
  if (CUcontext popped = nullptr; pushed_)
  {
    driver.cuCtxPopCurrent(&popped);
  }
}

} // namespace races
