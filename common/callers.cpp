#include "callers.h"

#include <algorithm>
#include <array>
#include <dlfcn.h>

namespace common
{
namespace
{

bool has_file_name(const std::string& path, std::string_view start)
{
  return path.compare(path.rfind('/') + 1, start.size(), start) == 0;
}

} // namespace

bool caller::is_in(std::string_view library) const
{
  return has_file_name(path, library);
}

bool is_below_callers(const std::string& path)
{
  const std::array libraries{"libcuda_events_", "libcupti.so", "libsanitizer-public", "libcuda.so", "libcudart"};
  return std::any_of(libraries.begin(), libraries.end(), [&](const char* each) { return has_file_name(path, each); });
}

const caller& callers::at(const void* address)
{
  if (const auto lock = owner_.lock(); known_.count(address) != 0)
  {
    return known_[address];
  }
  Dl_info found{};
  dladdr(address, &found);
  const auto lock = owner_.lock();
  const caller fresh{found.dli_fname != nullptr ? found.dli_fname : "",
                     found.dli_sname != nullptr ? found.dli_sname : ""};
  return known_.try_emplace(address, fresh).first->second;
}

caller_list callers::current()
{
  const std::shared_ptr<unwound_stack> stack = stacks_.current();
  caller_list found;
  found.reserve(stack->frames.size());
  for (const void* const frame : stack->frames)
  {
    const caller& next = at(static_cast<const char*>(frame) - 1);
    if (!found.empty() || !is_below_callers(next.path))
    {
      found.push_back(&next);
    }
  }
  return found;
}

} // namespace common
