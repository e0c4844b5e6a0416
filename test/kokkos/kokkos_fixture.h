// What the Kokkos suites share.
#pragma once

#include <cuda_events/kokkos.h>
#include <cuda_events/on_done.h>
#include <cuda_events/recorder.h>
#include <cuda_events/sync.h>

#include <kokkos/instances.h>
#include <support/library.h>

#include <cstdlib>

namespace kokkos = cuda_events::kokkos;

namespace test
{
//! Starts Kokkos, which can be done only once, and counts its fences. A Kokkos with CUDA skips without a GPU.
class kokkos_fixture
{
public:
  kokkos_fixture()
  {
#ifdef KOKKOS_ENABLE_CUDA
    needs_gpu();
#endif
    if (!Kokkos::is_initialized())
    {
      Kokkos::initialize();
      Kokkos::Tools::Experimental::set_begin_fence_callback(
        [](const char*, std::uint32_t, std::uint64_t*) { ++fences; });
      REQUIRE(std::atexit([] { Kokkos::finalize(); }) == 0);
    }
  }

  static inline std::atomic<int> fences{0};
};

//! Appends a decimal digit to a number, so that the number tells in which order kernels ran.
struct append_digit
{
  int* number;
  int digit;

  KOKKOS_FUNCTION void operator()(int /*index*/) const
  {
    *number = *number * 10 + digit;
  }
};

template <class Exec>
void append(const Exec& exec, int* number, int digit)
{
  Kokkos::parallel_for(Kokkos::RangePolicy<Exec>(exec, 0, 1), append_digit{number, digit});
}

template <class Entry>
std::vector<Entry> entries_of(const events::recorder& trace)
{
  std::vector<Entry> found;
  for (const events::trace_entry& entry : trace.entries())
  {
    if (const auto* const one = std::get_if<Entry>(&entry))
    {
      found.push_back(*one);
    }
  }
  return found;
}

template <class Exec>
int device_id(const Exec& exec)
{
  return static_cast<int>(Kokkos::Tools::Experimental::device_id(exec));
}
} // namespace test
