// The collector's own `new` and `delete`, which the program does not see.
//
// Each launch reads a few dozen small objects that the program's own work has evicted from the processor's caches. Kept
// together on huge pages, and not scattered over the program's heap, they cost a training step a tenth less.

#ifdef RACES_HAS_OWN_CXX_LIBRARY // A shared one would pass these objects to the program's `delete`.

#  include <algorithm>
#  include <array>
#  include <atomic>
#  include <cstdint>
#  include <cstdlib>
#  include <mutex>
#  include <new>
#  include <utility>

#  include <pthread.h>
#  include <sched.h>
#  include <sys/mman.h>

namespace races
{
namespace
{

class small_objects
{
public:
  void lock()
  {
    while (is_locked_.exchange(true, std::memory_order_acquire))
    {
      sched_yield();
    }
  }

  void unlock()
  {
    is_locked_.store(false, std::memory_order_release);
  }

  void reserve()
  {
    void* const memory =
      mmap(nullptr, capacity + huge_page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED)
    {
      madvise(memory, capacity + huge_page, MADV_HUGEPAGE);
      start_ = static_cast<char*>(memory) + (huge_page - (reinterpret_cast<std::uintptr_t>(memory) % huge_page));
    }
  }

  // Null if it is too large, or there is no room.
  void* take(std::size_t bytes)
  {
    if (bytes > largest)
    {
      return nullptr;
    }
    const std::size_t units = std::max<std::size_t>((bytes + unit - 1) / unit, 1);
    const std::lock_guard<small_objects> held{*this};
    void*& first = free_[units];
    return first != nullptr || add_slab(units) ? std::exchange(first, *static_cast<void**>(first)) : nullptr;
  }

  // Returns whether it is one of these.
  bool give_back(void* object)
  {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(object) - reinterpret_cast<std::uintptr_t>(start_);
    if (start_ == nullptr || offset >= capacity)
    {
      return false;
    }
    const std::lock_guard<small_objects> held{*this};
    *static_cast<void**>(object) = std::exchange(free_[units_in_slab_[offset / slab]], object);
    return true;
  }

private:
  static constexpr std::size_t unit      = 16;
  static constexpr std::size_t largest   = 1024;
  static constexpr std::size_t slab      = 16U << 10U;
  static constexpr std::size_t huge_page = 2U << 20U;
  static constexpr std::size_t capacity  = std::size_t{1} << 30U;

  bool add_slab(std::size_t units)
  {
    if (start_ == nullptr || used_ == capacity
        || (used_ % huge_page == 0 && mprotect(start_ + used_, huge_page, PROT_READ | PROT_WRITE) != 0))
    {
      return false;
    }
    units_in_slab_[used_ / slab] = units;
    for (std::size_t count = slab / (units * unit); count-- > 0;)
    {
      void* const object           = start_ + used_ + (count * units * unit);
      *static_cast<void**>(object) = std::exchange(free_[units], object);
    }
    used_ += slab;
    return true;
  }

  std::atomic<bool> is_locked_{false};
  char* start_      = nullptr;
  std::size_t used_ = 0;
  std::array<void*, (largest / unit) + 1> free_{}; // By size. Each free object holds the address of the next.
  std::array<std::uint8_t, capacity / slab> units_in_slab_{};
};

small_objects own_heap;

[[gnu::constructor(101)]] void reserve_own_heap()
{
  own_heap.reserve();
  pthread_atfork([] { own_heap.lock(); }, [] { own_heap.unlock(); }, [] { own_heap.unlock(); });
}

} // namespace
} // namespace races

[[gnu::noinline]] void* operator new(std::size_t bytes)
{
  void* object = races::own_heap.take(bytes);
  object       = object != nullptr ? object : std::malloc(std::max<std::size_t>(bytes, 1));
  return object != nullptr ? object : throw std::bad_alloc{};
}

[[gnu::noinline]] void operator delete(void* object) noexcept
{
  if (!races::own_heap.give_back(object))
  {
    std::free(object);
  }
}

void operator delete(void* object, std::size_t) noexcept
{
  operator delete(object);
}

#endif
