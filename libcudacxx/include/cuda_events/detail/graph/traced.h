// The trace points of graphs, for our own and for an adapter's.

#pragma once

#include <cuda_events/detail/driver/catching.h>
#include <cuda_events/detail/graph/topology.h>
#include <cuda_events/detail/trace/tracer.h>

CUDA_EVENTS_BEGIN_DETAIL

// A graph as its entries name it. An adapter's graph may have no handle, and its own kind of device id.
struct traced_graph
{
  cudaGraph_t handle = nullptr;
  int device         = -1;
  std::uint64_t id   = 0; // From new_graph_id().
  std::string name{}; // The label. Each submit repeats it, for listeners that came later.

  CUDA_EVENTS_ABI void created(std::string_view label)
  {
    name = label;
    if (tracer* const sink = active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      sink->report(graph_create_entry{handle, device, id, name});
    }
  }

  CUDA_EVENTS_ABI void added(const listed_node& node, std::string_view label) const
  {
    if (tracer* const sink = active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      sink->report(
        graph_add_node_entry{handle, device, id, node.handle, node.predecessors, std::string{label}, node.type});
    }
  }

  // Reports each node that the handle has now.
  CUDA_EVENTS_ABI void added_all() const
  {
    if (CUDA_EVENTS_UNLIKELY(active_tracer() != nullptr))
    {
      for (const listed_node& node : sorted_nodes_of(handle, "trace a graph"))
      {
        added(node, {});
      }
    }
  }

  CUDA_EVENTS_ABI void instantiated() const noexcept
  {
    if (tracer* const sink = active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      sink->report(graph_instantiate_entry{handle, device, id});
    }
  }

  CUDA_EVENTS_ABI void submitted(const trace_place& place,
                                 const std::vector<cudaEvent_t>& recorded = {},
                                 const std::vector<cudaEvent_t>& awaited  = {}) const noexcept
  {
    if (tracer* const sink = active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      for (cudaEvent_t event : awaited)
      {
        wait_note note;
        note.record_id = sink->latest_record(event);
        note.begin     = host_time::clock::now();
        sink->waited_at(note, place);
      }
      graph_submit_entry entry{handle, device, id};
      succeeds([&] { entry.label = name; });
      sink->submitted(std::move(entry), place, recorded);
    }
  }
};

CUDA_EVENTS_END_DETAIL
