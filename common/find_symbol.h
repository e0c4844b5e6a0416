#pragma once

#include <dlfcn.h>

namespace common
{

template <class Function>
bool find_symbol(const char* name, Function& function, void* library = RTLD_DEFAULT)
{
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

} // namespace common
