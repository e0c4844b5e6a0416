// Which libraries and exported functions a driver call comes from.

#pragma once

#include "stack_cache.h"

namespace common
{

struct caller
{
  std::string path; // Of its library, as that was loaded.
  std::string function; // Mangled. It is empty for one that is not exported.

  // Whether the name of the library's file begins so.
  [[nodiscard]] bool is_in(std::string_view library) const;

  [[nodiscard]] bool is_named(std::string_view part) const
  {
    return function.find(part) != std::string::npos;
  }
};

// Whether this library is a collector, its tracing interface, the driver or the runtime.
bool is_below_callers(const std::string& path);

// Innermost first.
using caller_list = std::vector<const caller*>;

// Its functions take the loader's lock, so they are for a call's entry and exit, where the driver holds none.
class callers
{
public:
  callers(site_owner& owner, stack_cache& stacks)
      : owner_(owner)
      , stacks_(stacks)
  {}

  // From the function that called the driver or the runtime on.
  caller_list current();

  const caller& at(const void* address);

private:
  site_owner& owner_;
  stack_cache& stacks_;
  std::unordered_map<const void*, caller> known_;
};

} // namespace common
