#include "cupy.h"

#include "../../../common/python_calls.h"

namespace races
{
namespace
{

constexpr int most_lookups = 64;

// The values of `address`, `first` and `size` go before it.
constexpr const char* hook_source = R"python(
import ctypes
from cupy.cuda import MemoryHook, get_current_stream

tell = ctypes.PYFUNCTYPE(None, ctypes.c_uint64, ctypes.c_int64, ctypes.c_uint64, ctypes.c_void_p)(address)

class Hook(MemoryHook):
    name = "cuda-events races"

    def malloc_postprocess(self, *, mem_ptr, mem_size, size=0, **others):
        tell(mem_ptr, mem_size, size, get_current_stream().ptr)

    def free_preprocess(self, *, mem_ptr, mem_size, **others):
        tell(mem_ptr, -mem_size, 0, None)

stream = get_current_stream().ptr
Hook().__enter__()
tell(first, size, 0, stream)
)python";

// Python's calls carry nothing of ours.
struct
{
  std::atomic<session*> state;
  std::atomic<allocator_blocks*> blocks;
} cupy_hook;

void tell_cupy_block(std::uint64_t address, std::int64_t change, std::uint64_t size, CUstream stream)
{
  const auto follow = [&] {
    allocator_blocks& blocks = *cupy_hook.blocks;
    return change >= 0 ? blocks.add({address, address + change}, size, stream, "CuPy", false) : blocks.remove(address);
  };
  cupy_hook.state.load()->guarded(std::cref(follow));
}

} // namespace

bool is_cupy(const caller_list& stack)
{
  return !stack.empty() && stack.front()->path.find("/cupy_backends/") != std::string::npos;
}

void cupy::attach(byte_range first_block)
{
  this_thread().cupy_lookups = most_lookups + 1;
  cupy_hook.state            = &session_;
  cupy_hook.blocks           = &blocks_;
  const std::string values =
    "address, first, size = " + std::to_string(reinterpret_cast<std::uintptr_t>(&tell_cupy_block)) + ", "
    + std::to_string(first_block.begin) + ", " + std::to_string(first_block.size());
  if (!run_python(values + hook_source) && !has_failed_.exchange(true))
  {
    session_.count_unchecked(reason::allocator_blocks);
  }
}

void cupy::add_allocation(byte_range made)
{
  is_in_use_ = true;
  if (this_thread().cupy_lookups <= most_lookups)
  {
    attach(made);
  }
}

void cupy::add_launch()
{
  if (int& lookups = this_thread().cupy_lookups; is_in_use_ && lookups < most_lookups)
  {
    ++lookups;
    if (is_cupy(callers_.current()))
    {
      attach({});
    }
  }
}

} // namespace races
