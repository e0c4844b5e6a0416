// The C library's functions that scan memory in whole aligned blocks, and so read bytes beyond their operands.

#pragma once

#include "../../model/access.h"

#include <dlfcn.h>
#include <set>
#include <unwind.h>

namespace races
{

class string_functions
{
public:
  string_functions()
  {
    void* const library = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    for (const char* name :
         {"memchr",  "memcmp",    "memrchr", "rawmemchr", "stpcpy",  "stpncpy", "strcasecmp",  "strcat",
          "strchr",  "strchrnul", "strcmp",  "strcpy",    "strcspn", "strlen",  "strncasecmp", "strncat",
          "strncmp", "strncpy",   "strnlen", "strpbrk",   "strrchr", "strspn",  "strstr",      "wcslen"})
    {
      starts_.insert(library != nullptr ? dlsym(library, name) : nullptr);
    }
    starts_.erase(nullptr);
  }

  // The bytes, one of which an access by this instruction is meant for.
  [[nodiscard]] byte_range meant_by(void* instruction, std::uint64_t address) const
  {
    constexpr std::uint64_t widest_block = 256;
    const std::uint64_t block            = address / widest_block * widest_block;
    return starts_.count(_Unwind_FindEnclosingFunction(instruction)) != 0 ? byte_range{block, block + widest_block}
                                                                          : byte_range{address, address + 1};
  }

private:
  std::set<void*> starts_;
};

} // namespace races
