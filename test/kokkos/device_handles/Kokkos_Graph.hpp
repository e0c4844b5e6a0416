// A stand-in for the graphs of Kokkos 5.2, to put in front of an older Kokkos's header. It has the names that
// the adapter uses, and nothing of Kokkos's behaviour: its CUDA graph is whichever the closure hands it.
#pragma once

#include <Kokkos_Core.hpp>

#include <cuda_runtime_api.h>

#include <memory>
#include <string>

#define HAS_STAND_IN_GRAPHS

namespace stand_in
{
template <class Exec>
struct handle
{
  Exec m_exec;
};

struct contents
{
  cudaGraph_t native = nullptr;
  std::string calls;
};
} // namespace stand_in

namespace Kokkos::Experimental
{
template <class Exec>
struct Graph
{
  using execution_space = Exec;

  stand_in::handle<Exec> device;
  std::shared_ptr<stand_in::contents> shared = std::make_shared<stand_in::contents>();

  const stand_in::handle<Exec>& get_device_handle() const
  {
    return device;
  }

  cudaGraph_t cuda_graph() const
  {
    return shared->native;
  }

  void instantiate()
  {
    shared->calls += "instantiate ";
  }

  void submit(const Exec& /*exec*/) const
  {
    shared->calls += "submit ";
  }
};

template <class Exec>
stand_in::handle<Exec> get_device_handle(const Exec& exec)
{
  return {exec};
}

template <class Exec, class Closure>
Graph<Exec> create_graph(const stand_in::handle<Exec>& device, Closure&& closure)
{
  Graph<Exec> made;
  made.device = device;
  closure(*made.shared);
  return made;
}
} // namespace Kokkos::Experimental
