// A plugin with a copy of the adapter of its own.

#include <cuda_events/kokkos.h>

#include <optional>

#define EXPORTED extern "C" __attribute__((visibility("default")))

EXPORTED void plugin_record()
{
  cuda_events::kokkos::Event{"in a plugin", Kokkos::DefaultHostExecutionSpace{}}.fence();
}

EXPORTED void plugin_toggle_scope()
{
  static std::optional<cuda_events::kokkos::fence_tracing> scope;
  scope ? scope.reset() : static_cast<void>(scope.emplace());
}
