// What traces have been told of one Kokkos graph.

#pragma once

#include <cuda_events/detail/graph/traced.h>
#include <cuda_events/detail/kokkos/graph_api.h>

#include <atomic>
#include <unordered_set>

CUDA_EVENTS_BEGIN_DETAIL

class kokkos_graph_state
{
public:
  template <class Graph>
  CUDA_EVENTS_ABI kokkos_graph_state(Graph& graph, std::string_view label)
      : traced_{cuda_graph_of(graph), kokkos_device_id(instance_of_graph(graph)), new_graph_id()}
  {
    traced_.created(label);
    report_new_nodes();
  }

  [[nodiscard]] bool is_fresh() const noexcept
  {
    return !instantiated_.load(std::memory_order_relaxed);
  }

  CUDA_EVENTS_ABI void instantiated()
  {
    if (is_fresh() && !instantiated_.exchange(true))
    {
      report_new_nodes(); // Node references outlive the closure, and can add more.
      traced_.instantiated();
    }
  }

  template <class Exec>
  CUDA_EVENTS_ABI void submitted(const Exec& exec)
  {
    instantiated(); // The first submit does that, if nobody has.
    if (tracer* const sink = active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      at_place_of(exec, *sink, [this](const trace_place& place) { traced_.submitted(place); });
    }
  }

private:
  CUDA_EVENTS_ABI void report_new_nodes()
  {
    if (CUDA_EVENTS_UNLIKELY(traced_.handle != nullptr && active_tracer() != nullptr))
    {
      for (const listed_node& node : sorted_nodes_of(traced_.handle, "trace a Kokkos graph"))
      {
        if (reported_.insert(node.handle).second)
        {
          traced_.added(node, {});
        }
      }
    }
  }

  traced_graph traced_;
  std::unordered_set<cudaGraphNode_t> reported_;
  std::atomic<bool> instantiated_{false};
};

CUDA_EVENTS_END_DETAIL
