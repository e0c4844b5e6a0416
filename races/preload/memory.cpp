// The functions by which a program gives up memory of its own, which a copy or a kernel may still be using.

#include "next.h"

#include <malloc.h>

extern "C" [[gnu::visibility("default")]] void races_free(void* memory) asm("free");

// Looking up the next function may itself free memory, which is then left alone.
void races_free(void* memory)
{
  static std::atomic<void*> next{nullptr};
  static std::atomic<bool> is_looking{false};
  if (next.load(std::memory_order_relaxed) == nullptr && is_looking.exchange(true))
  {
    return;
  }
  if (const races::preload_hooks* const hooks = cuda_events_races_hooks;
      hooks != nullptr && memory != nullptr && hooks->may_be_in_use(memory))
  {
    hooks->before_free(memory, malloc_usable_size(memory), __builtin_return_address(0));
  }
  reinterpret_cast<decltype(&races_free)>(races::next_function(next, "free"))(memory);
}

[[gnu::constructor(101)]] static void find_free()
{
  races_free(nullptr);
}

RACES_INTERPOSE(int, munmap, void* memory, std::size_t size)
{
  if (const races::preload_hooks* const hooks = cuda_events_races_hooks)
  {
    hooks->before_free(memory, size, __builtin_return_address(0));
  }
  return next_munmap()(memory, size);
}
