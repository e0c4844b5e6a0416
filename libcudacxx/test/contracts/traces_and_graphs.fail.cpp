// Misuse of graphs, listeners and the stopwatch does not compile.
//
// RUN: %{expect_errors} %s %{cxx} %{precompiled}

#include <cuda_events/basic_event.h>
#include <cuda_events/graph.h>
#include <cuda_events/host_event.h>
#include <cuda_events/scoped_listener.h>
#include <cuda_events/stopwatch.h>

namespace events = cuda_events;

void a_graph_takes_only_what_it_can_keep(events::graph& graph, events::host_event& host, cuda::device_ref device)
{
  // error: cannot be a temporary
  graph.add_record(events::basic_event<>{device});
  // error: only an event backed by a cudaEvent_t can be in a graph
  graph.add_wait(host);
  // error: a graph's callable takes a cuda::stream_ref
  graph.add([] {});
}

void nothing_points_into_a_temporary(events::stopwatch& watch, cuda::device_ref device)
{
  // error: deleted
  events::graph_ref view = events::graph{device};
  // error: deleted
  const auto* statistics = watch.report().find("label");
}

void a_listener_takes_entries()
{
  // error: a listener takes a const trace_entry
  const events::scoped_listener listener{[](int) {}};
}
