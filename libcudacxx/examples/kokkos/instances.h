// Lets the examples run on any build of Kokkos.

#pragma once

#include <Kokkos_Core.hpp>

#include <iostream>
#include <vector>

// An instance with a queue of its own, as far as the version of Kokkos has those.
template <class Exec>
Exec new_instance()
{
#if KOKKOS_VERSION >= 40000
  return Kokkos::Experimental::partition_space(Exec{}, std::vector<int>{1})[0];
#else
  return Exec{};
#endif
}

// A Kokkos with CUDA would abort at its start.
inline bool lacks_needed_gpu()
{
#ifdef KOKKOS_ENABLE_CUDA
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess || count == 0)
  {
    std::cout << "skipped: this Kokkos needs a GPU\n";
    return true;
  }
#endif
  return false;
}
