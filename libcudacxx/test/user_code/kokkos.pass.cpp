// The templates of the Kokkos adapter draw no warning, and leave users' macros alone.
//
// REQUIRES: kokkos
// DEFINE: %{flags} = %{kokkos} -include Kokkos_Core.hpp -include Kokkos_Graph.hpp -include %{user_macros}
// RUN: %{cxx} %{strict} %{flags} -fsyntax-only %s

#include <cuda_events/kokkos.h>

#include "../support/user_macros.h"

namespace kokkos = cuda_events::kokkos;

bool use(const Kokkos::DefaultHostExecutionSpace& exec)
{
  const kokkos::Event<Kokkos::DefaultHostExecutionSpace> event{"label", exec};
  kokkos::record(event, exec);
  kokkos::wait(exec, event);
  kokkos::wait(event);
  auto graph = kokkos::create_graph(exec, [](const auto& /*root*/) {});
  kokkos::instantiate(graph);
  kokkos::submit(graph, exec);
  const kokkos::fence_tracing fences;
  return event.is_complete() && kokkos::fence_entry(exec, "label") != kokkos::global_fence_entry("label");
}
