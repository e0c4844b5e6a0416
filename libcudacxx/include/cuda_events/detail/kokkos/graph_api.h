// One way to use each generation of Kokkos's graphs.
//
// Up to 5.0 a graph is made for an instance. After that it is made for a device handle, and from 5.2 native_graph() is
// called cuda_graph(). We look for the members, since development versions and forks lie between the releases.

#pragma once

#include <cuda_events/detail/kokkos/instance.h>

#include <Kokkos_Graph.hpp>

CUDA_EVENTS_BEGIN_DETAIL

template <class Graph>
using use_execution_space = decltype(std::declval<Graph&>().get_execution_space());
// Kokkos has no public way from a handle to its device or instance.
template <class Graph>
using use_instance_in_handle = decltype(std::declval<Graph&>().get_device_handle().m_exec);
template <class Graph>
using use_cuda_graph =
  std::enable_if_t<std::is_same_v<bare<decltype(std::declval<Graph&>().cuda_graph())>, cudaGraph_t>>;
template <class Graph>
using use_native_graph =
  std::enable_if_t<std::is_same_v<bare<decltype(std::declval<Graph&>().native_graph())>, cudaGraph_t>>;
template <class Graph>
using use_instantiate = decltype(std::declval<Graph&>().instantiate());
template <class Graph>
using use_submit_on = decltype(std::declval<Graph&>().submit(std::declval<typename Graph::execution_space>()));

namespace kokkos_lookup
{
using namespace ::Kokkos::Experimental; // A qualified name would have to exist.

template <class Exec>
auto device_handle_of(const Exec& exec) -> decltype(get_device_handle(exec))
{
  return get_device_handle(exec);
}
} // namespace kokkos_lookup

template <class Exec>
using use_device_handle = decltype(kokkos_lookup::device_handle_of(std::declval<const Exec&>()));

// `where` is an instance or a device handle.
template <class Where, class... Arguments>
auto make_kokkos_graph(const Where& where, Arguments&&... arguments)
{
  if constexpr (::Kokkos::is_execution_space<Where>::value && supports<use_device_handle, Where>)
  {
    return detail::make_kokkos_graph(kokkos_lookup::device_handle_of(where), std::forward<Arguments>(arguments)...);
  }
  else if constexpr (sizeof...(Arguments) == 0) // Not every version has that overload.
  {
    return ::Kokkos::Experimental::create_graph(where, [](const auto& /*root*/) {});
  }
  else
  {
    return ::Kokkos::Experimental::create_graph(where, std::forward<Arguments>(arguments)...);
  }
}

// The instance that the graph was made for.
template <class Graph>
typename Graph::execution_space instance_of_graph(const Graph& graph)
{
  if constexpr (supports<use_execution_space, Graph>)
  {
    return graph.get_execution_space();
  }
  else if constexpr (supports<use_instance_in_handle, Graph>)
  {
    return graph.get_device_handle().m_exec;
  }
  else
  {
    static_assert(supports<use_execution_space, Graph>,
                  "cuda-events does not know this Kokkos: its Graph has neither get_execution_space() nor a "
                  "get_device_handle() that holds an instance");
    return {};
  }
}

template <class Graph>
[[deprecated("Kokkos before 4.5 does not give out its CUDA graph, so traces will lack this graph's nodes")]]
cudaGraph_t hidden_cuda_graph(Graph& /*graph*/) noexcept
{
  return nullptr;
}

// Null on any space but CUDA.
template <class Graph>
cudaGraph_t cuda_graph_of([[maybe_unused]] Graph& graph)
{
  if constexpr (!is_cuda_space<typename Graph::execution_space>)
  {
    return nullptr;
  }
  else if constexpr (supports<use_cuda_graph, Graph>)
  {
    return graph.cuda_graph();
  }
  else if constexpr (supports<use_native_graph, Graph>)
  {
    return graph.native_graph();
  }
  else if constexpr (!supports<use_instantiate, Graph>) // It came with native_graph(). Such programs keep compiling.
  {
    return hidden_cuda_graph(graph);
  }
  else
  {
    static_assert(supports<use_cuda_graph, Graph>,
                  "cuda-events does not know this Kokkos: its Graph has neither cuda_graph() nor native_graph(), so "
                  "traces would lack the nodes");
    return nullptr;
  }
}

CUDA_EVENTS_END_DETAIL
