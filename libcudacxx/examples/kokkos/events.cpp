// Orders Kokkos instances with an event instead of a fence, and traces a Kokkos graph and
// a fence.

#include <cuda_events/kokkos.h>
#include <cuda_events/recorder.h>
#include <cuda_events/trace_print.h>

#include "instances.h"

namespace kokkos = cuda_events::kokkos;

using exec_space = Kokkos::DefaultExecutionSpace;
using range      = Kokkos::RangePolicy<exec_space>;
using vector     = Kokkos::View<double*, exec_space>;

struct add
{
  vector values;
  double amount;

  KOKKOS_FUNCTION void operator()(int index) const
  {
    values(index) += amount;
  }
};

// What a test of a solver might assert.
bool records_then_fences([[maybe_unused]] const exec_space& compute)
{
#if KOKKOS_VERSION >= 30500
  // [fences]
  const cuda_events::recorder trace;
  const kokkos::fence_tracing fences;

  const kokkos::Event solved{"solved", compute};
  compute.fence("end of step");

  const auto entries = trace.entries();
  const bool as_expected =
    entries.size() == 2
    && std::get<cuda_events::record_entry>(entries[0]).label == "solved"
    && std::get<cuda_events::wait_entry>(entries[1])
         == kokkos::fence_entry(compute, "end of step");
  // [/fences]
  for (const cuda_events::trace_entry& entry : entries)
  {
    std::cout << entry << '\n';
  }
  return as_expected;
#else
  std::cout << "fences: this Kokkos reports none\n";
  return true;
#endif
}

int main(int argc, char** argv)
{
  if (lacks_needed_gpu())
  {
    return 77;
  }
  const Kokkos::ScopeGuard running{argc, argv};
  const auto compute  = new_instance<exec_space>();
  const auto exchange = new_instance<exec_space>();
  const vector halo{"halo", 1 << 10};
  const vector interior{"interior", 1 << 20};
  const auto sent = Kokkos::create_mirror(halo);
  Kokkos::fence();

  // [events]
  Kokkos::parallel_for(range(compute, 0, halo.size()), add{halo, 1});
  const kokkos::Event halo_ready{"halo ready", compute};
  Kokkos::parallel_for(range(compute, 0, interior.size()), add{interior, 1});

  kokkos::wait(exchange, halo_ready); // For the halo, not for the interior.
  Kokkos::deep_copy(exchange, sent, halo);
  const kokkos::Event halo_copied{"halo copied", exchange};

  halo_copied.fence(); // The host goes on while the interior may still be running.
  // [/events]
  std::cout << "halo: " << sent(0) << '\n';

  // [graph]
  const cuda_events::recorder trace;
  auto step = kokkos::create_graph(compute, [&](const auto& root) {
    root.then_parallel_for(halo.size(), add{halo, 1});
  });
  kokkos::instantiate(step);
  kokkos::submit(step, compute);
  // [/graph]
  std::cout << "graph: " << trace.size() << " trace entries\n";

  compute.fence();
  return sent(0) == 1 && trace.size() >= 3 && records_then_fences(compute) ? 0 : 1;
}
