// scripted_cases CASE [mended]

#include "support.h"

#include <cstdio>
#include <dlfcn.h>

int main(int count, char** words)
{
  void* const found = count > 1 ? dlsym(RTLD_DEFAULT, words[1]) : nullptr;
  if (found == nullptr)
  {
    std::fputs("usage: scripted_cases CASE [mended]\n", stderr);
    return 2;
  }
  CUcontext context = nullptr;
  cases::check(cuInit(0));
  cases::check(cuDevicePrimaryCtxRetain(&context, 0));
  cases::check(cuCtxSetCurrent(context));
  reinterpret_cast<void (*)(const cases::setup&)>(found)({count > 2 && words[2] == std::string{"mended"}, context});
}
