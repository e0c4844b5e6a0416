// Graphs that are made for a device handle, on a stand-in for them.

#include <Kokkos_Graph.hpp>

#ifndef HAS_STAND_IN_GRAPHS
#  error "this folder must come before Kokkos's on the include path"
#endif

#include "../kokkos_fixture.h"

#include <cuda_events/graph.h>
#include <cuda_events/trace_print.h>

namespace
{
//! A space that the adapter takes for Kokkos::Cuda, with a stream of the driver under test.
struct like_cuda
{
  using execution_space = like_cuda;

  cudaStream_t stream = nullptr;
  unsigned number     = 0;

  [[nodiscard]] cudaStream_t cuda_stream() const
  {
    return stream;
  }

  [[nodiscard]] static int cuda_device()
  {
    return 0;
  }

  [[nodiscard]] unsigned impl_instance_id() const
  {
    return number;
  }
};
} // namespace

template <>
struct Kokkos::Tools::Experimental::DeviceTypeTraits<like_cuda>
{
  static constexpr DeviceType id = DeviceType::Cuda;

  static int device_id(const like_cuda& /*exec*/)
  {
    return 0;
  }
};

template <>
inline constexpr bool cuda_events::detail::is_cuda_space<like_cuda> = true;

TEST_CASE_METHOD(test::streams_fixture, "A graph for a device handle is traced with its instance and nodes", "[kokkos]")
{
  events::graph native{test::device};
  const auto nothing = [](cuda::stream_ref /*stream*/) {};
  native.add(nothing, {native.add(nothing)});
  const like_cuda first{producer.get(), 2};
  const like_cuda second{consumer.get(), 3};
  const auto fill   = [&](stand_in::contents& graph) { graph.native = native.get(); };
  const auto handle = Kokkos::Experimental::get_device_handle(first);

  const events::recorder trace;
  const int way = GENERATE(0, 1, 2);
  auto graph    = way == 0 ? kokkos::create_graph(first, fill)
                : way == 1 ? kokkos::create_graph(handle, fill)
                           : kokkos::Graph<like_cuda>{Kokkos::Experimental::create_graph(handle, fill)};
  kokkos::instantiate(graph);
  kokkos::submit(graph, second);
  CHECK(graph.shared->calls == "instantiate submit ");

  REQUIRE(trace.size() == 5);
  const auto created = test::entries_of<events::graph_create_entry>(trace).at(0);
  const auto nodes   = test::entries_of<events::graph_add_node_entry>(trace);
  CHECK((created.graph == native.get() && created.device == test::device_id(first)));
  CHECK(nodes.at(1).predecessors == std::vector{nodes.at(0).node});
  CHECK_THAT(events::detail::describe_any(trace.entries().back()), ContainsSubstring("of Kokkos Cuda instance 3"));
}
