// A program that does not use the library, and runs a script on plugins that do. It names the first step that fails.
//
//   load FILE   call FILE FUNCTION   unload FILE   gone FILE   fork
//
// After `fork` the child runs the rest of the script, and returns from main.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

int main(int /*count*/, char** arguments)
{
  std::map<std::string, void*> loaded;
  void* slot = nullptr;
  for (char** word = arguments + 1; *word != nullptr; ++word)
  {
    const std::string step = *word;
    if (step == "fork")
    {
      if (const pid_t child = fork(); child != 0)
      {
        int status = -1;
        waitpid(child, &status, 0);
        std::printf("the child's wait status is %d\n", status);
        return status == 0 ? 0 : 1;
      }
      alarm(10);
      continue;
    }
    const char* const file = *++word;
    bool passed            = false;
    if (step == "load")
    {
      passed = (loaded[file] = dlopen(file, RTLD_NOW | RTLD_LOCAL)) != nullptr;
    }
    else if (step == "call")
    {
      passed = reinterpret_cast<int (*)(void**)>(dlsym(loaded.at(file), *++word))(&slot) == 0;
    }
    else if (step == "unload")
    {
      passed = dlclose(loaded.at(file)) == 0;
    }
    else if (step == "gone")
    {
      passed = dlopen(file, RTLD_NOW | RTLD_NOLOAD) == nullptr;
    }
    if (!passed)
    {
      std::printf("failed: %s %s\n", step.c_str(), *word);
      return 1;
    }
  }
  return 0;
}
