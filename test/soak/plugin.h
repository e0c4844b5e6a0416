// A plugin of test/plugins, loaded for a scope.
#pragma once

#include "worker.h"

#include <dlfcn.h>

namespace soak
{
class plugin
{
public:
  explicit plugin(const char* name)
      : handle_(dlopen(test::beside_this_program(name).c_str(), RTLD_NOW | RTLD_LOCAL), dlclose)
  {
    require(handle_ != nullptr, "a plugin cannot be loaded");
  }

  void call(const char* function, void* argument) const
  {
    require(reinterpret_cast<int (*)(void**)>(dlsym(handle_.get(), function))(&argument) == 0, "a plugin failed");
  }

private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};
} // namespace soak
