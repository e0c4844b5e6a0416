#include "kept_blocks.h"

#include "../../common/imports.h"

#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <pthread.h>
#include <unordered_map>
#include <utility>

namespace stalls
{
namespace
{

struct latest_blocks
{
  std::array<void*, 64> blocks{};
  std::size_t count = 0;
};

struct block_keeper
{
  std::mutex mutex;
  std::map<std::pair<pthread_t, CUpti_CallbackId>, latest_blocks> latest;
  std::unordered_map<void*, bool> is_freed;
};

block_keeper& keeper = *new block_keeper; // CUPTI frees memory while the process exits.

thread_local latest_blocks* keeping = nullptr;

void* keep(void* block) noexcept
{
  if (keeping != nullptr && block != nullptr)
  {
    const std::lock_guard lock{keeper.mutex};
    void* const oldest = std::exchange(keeping->blocks[keeping->count++ % keeping->blocks.size()], block);
    if (const auto entry = keeper.is_freed.extract(oldest); entry && entry.mapped())
    {
      std::free(oldest);
    }
    keeper.is_freed[block] = false;
  }
  return block;
}

void* malloc_for_cupti(std::size_t size)
{
  return keep(std::malloc(size));
}

void* calloc_for_cupti(std::size_t count, std::size_t size)
{
  return keep(std::calloc(count, size));
}

void free_for_cupti(void* block)
{
  {
    const std::lock_guard lock{keeper.mutex};
    if (const auto entry = keeper.is_freed.find(block); entry != keeper.is_freed.end())
    {
      entry->second = true;
      return;
    }
  }
  std::free(block);
}

} // namespace

void redirect_allocations(const cupti_api& cupti)
{
  const auto unlock = [] { keeper.mutex.unlock(); };
  pthread_atfork([] { keeper.mutex.lock(); }, unlock, unlock);
  common::redirect_import(cupti.library, "free", reinterpret_cast<void*>(free_for_cupti));
  common::redirect_import(cupti.library, "malloc", reinterpret_cast<void*>(malloc_for_cupti));
  common::redirect_import(cupti.library, "calloc", reinterpret_cast<void*>(calloc_for_cupti));
}

void begin_keeping_blocks(CUpti_CallbackId function)
{
  const std::lock_guard lock{keeper.mutex};
  keeping = &keeper.latest[{pthread_self(), function}];
}

void end_keeping_blocks()
{
  keeping = nullptr;
}

} // namespace stalls
