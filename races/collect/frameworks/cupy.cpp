#include "cupy.h"

#include <dlfcn.h>

namespace races
{
namespace
{

constexpr int most_lookups = 64;

// It gets `address`, `first` and `size`. The file's name makes the reports leave out its frames.
constexpr const char* hook_source = R"python(
try:
    import ctypes
    from cupy.cuda import MemoryHook, get_current_stream

    tell = ctypes.PYFUNCTYPE(None, ctypes.c_uint64, ctypes.c_int64, ctypes.c_void_p)(address)

    class Hook(MemoryHook):
        name = "cuda-events races"

        def malloc_postprocess(self, *, mem_ptr, mem_size, **others):
            tell(mem_ptr, mem_size, get_current_stream().ptr)

        def free_preprocess(self, *, mem_ptr, mem_size, **others):
            tell(mem_ptr, -mem_size, None)

    stream = get_current_stream().ptr
    Hook().__enter__()
    tell(first, size, stream)
except Exception:
    pass
)python";

// Python's calls carry nothing of ours.
struct
{
  std::atomic<session*> state;
  std::atomic<allocator_blocks*> blocks;
} cupy_hook;

thread_local bool has_cupy_told = false;

void tell_cupy_block(std::uint64_t address, std::int64_t change, CUstream stream)
{
  has_cupy_told     = true;
  const auto follow = [&] {
    allocator_blocks& blocks = *cupy_hook.blocks;
    return change >= 0 ? blocks.add({address, address + change}, stream, "CuPy", false) : blocks.remove(address);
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
  const auto take_gil        = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_Ensure"));
  const auto release_gil     = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "PyGILState_Release"));
  const auto run = reinterpret_cast<int (*)(const char*, void*)>(dlsym(RTLD_DEFAULT, "PyRun_SimpleStringFlags"));
  if (take_gil != nullptr && release_gil != nullptr && run != nullptr)
  {
    const std::string values =
      json_object({{"address", std::to_string(reinterpret_cast<std::uintptr_t>(&tell_cupy_block))},
                   {"first", std::to_string(first_block.begin)},
                   {"size", std::to_string(first_block.size())}});
    const std::string statement = "__import__('builtins').exec(__import__('builtins').compile(" + json_text(hook_source)
                                + ", '<frozen cuda_events>', 'exec'), " + values + ')';
    const int gil               = take_gil();
    run(statement.c_str(), nullptr);
    release_gil(gil);
  }
  if (!has_cupy_told && !has_failed_.exchange(true))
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
