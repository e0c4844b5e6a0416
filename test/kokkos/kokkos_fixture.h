// What the Kokkos suites share.
#pragma once

#include <cuda_events/kokkos.h>
#include <cuda_events/on_done.h>
#include <cuda_events/recorder.h>
#include <cuda_events/sync.h>

#include <kokkos/instances.h>
#include <support/library.h>

#include <catch2/catch_template_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <dlfcn.h>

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

template <class Exec>
bool are_distinct([[maybe_unused]] const Exec& first, [[maybe_unused]] const Exec& second)
{
#if KOKKOS_VERSION >= 40000
  return first != second;
#else
  return false;
#endif
}

//! Tells Kokkos's tools of a fence, without one.
template <class Exec>
void report_fence(const Exec& exec, const std::string& label)
{
  std::uint64_t handle = 0;
  Kokkos::Tools::beginFence(label, Kokkos::Tools::Experimental::device_id(exec), &handle);
  Kokkos::Tools::endFence(handle);
}

//! Kokkos 3.4 has the callbacks for fences, but leaves it to us to call them.
template <class Exec>
void fence(const Exec& exec, const std::string& label)
{
#if KOKKOS_VERSION >= 30500
  exec.fence(label);
#else
  report_fence(exec, label);
#endif
}
} // namespace test

using Catch::Matchers::ContainsSubstring;
using host = Kokkos::DefaultHostExecutionSpace;

#ifdef KOKKOS_ENABLE_CUDA
using spaces = std::tuple<host, Kokkos::Cuda>;
using number = Kokkos::View<int, Kokkos::CudaHostPinnedSpace>;
#else
using spaces = std::tuple<host>;
using number = Kokkos::View<int, Kokkos::HostSpace>;
#endif

template <class Exec>
struct two_instances : test::kokkos_fixture
{
  const Exec first  = new_instance<Exec>();
  const Exec second = new_instance<Exec>();
  const number digits{"digits"};
};

#define FOR_EACH_SPACE(name) TEMPLATE_LIST_TEST_CASE_METHOD(two_instances, name, "[kokkos]", spaces)
