// A Kokkos tool that counts the fences whose handle comes back to it.

#include <cstdint>

namespace
{
constexpr std::uint64_t own_handle = 42;
int fences                         = 0;
} // namespace

extern "C" void kokkosp_begin_fence(const char* /*label*/, std::uint32_t /*device*/, std::uint64_t* handle)
{
  *handle = own_handle;
}

extern "C" void kokkosp_end_fence(std::uint64_t handle)
{
  fences += handle == own_handle ? 1 : 0;
}

extern "C" int tool_fences()
{
  return fences;
}
