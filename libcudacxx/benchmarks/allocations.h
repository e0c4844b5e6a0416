// Counts the program's calls of operator new. Include it in one file of a program.

#pragma once

#include <cstdlib>
#include <new>

namespace bench
{
inline thread_local long allocations = 0;

//! How often `work` allocates on this thread.
template <class Work>
long allocations_in(Work work)
{
  const long before = allocations;
  work();
  return allocations - before;
}
} // namespace bench

#ifndef __CUDA_ARCH__
// NOLINTBEGIN(misc-definitions-in-headers,cppcoreguidelines-no-malloc): replacements may not be inline.
__attribute__((noinline)) void* operator new(std::size_t size)
{
  ++bench::allocations;
  void* const memory = std::malloc(size != 0 ? size : 1);
  if (memory == nullptr)
  {
    throw std::bad_alloc{};
  }
  return memory;
}

__attribute__((noinline)) void operator delete(void* memory) noexcept
{
  std::free(memory);
}

__attribute__((noinline)) void operator delete(void* memory, std::size_t /*size*/) noexcept
{
  std::free(memory);
}
// NOLINTEND(misc-definitions-in-headers,cppcoreguidelines-no-malloc)
#endif
