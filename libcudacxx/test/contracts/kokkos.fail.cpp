// A Kokkos whose graphs the adapter does not know fails to compile, rather than giving traces without nodes.
//
// REQUIRES: kokkos
// RUN: %{expect_errors} %s %{cxx} %{kokkos}

#include <cuda_events/kokkos.h>

template <int>
struct space : Kokkos::DefaultHostExecutionSpace
{
  using execution_space = space;
};

template <int Number>
struct Kokkos::Tools::Experimental::DeviceTypeTraits<space<Number>>
    : DeviceTypeTraits<Kokkos::DefaultHostExecutionSpace>
{};

template <int Number>
inline constexpr bool cuda_events::detail::is_cuda_space<space<Number>> = true;

template <int Number>
struct with_handle
{
  using execution_space = space<Number>;

  struct handle
  {
    execution_space m_exec;
  };

  handle get_device_handle() const;
};

using Kokkos::Experimental::Graph;

template <>
struct Kokkos::Experimental::Graph<space<0>> : with_handle<0>
{
  void instantiate();
  cudaGraph_t native_graph();
};

template <>
struct Kokkos::Experimental::Graph<space<1>> : with_handle<1>
{
  void instantiate();
  cudaGraph_t renamed_graph();
};

template <>
struct Kokkos::Experimental::Graph<space<2>> : with_handle<2>
{
  int get_device_handle() const;
  cudaGraph_t cuda_graph() const;
};

template <>
struct Kokkos::Experimental::Graph<space<3>> : with_handle<3>
{};

void each_generation()
{
  const cuda_events::kokkos::Graph<space<0>> as_in_5_1{Graph<space<0>>{}};
  // error: neither cuda_graph\(\) nor native_graph\(\)
  const cuda_events::kokkos::Graph<space<1>> unknown_nodes{Graph<space<1>>{}};
  // error: neither get_execution_space\(\) nor a get_device_handle\(\)
  const cuda_events::kokkos::Graph<space<2>> unknown_instance{Graph<space<2>>{}};
  // error: traces will lack this graph's nodes.*-Werror.*deprecated
  const cuda_events::kokkos::Graph<space<3>> as_in_4_4{Graph<space<3>>{}};
}
