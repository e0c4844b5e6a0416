// A graph that is launched after stream-ordered memory that it captured was freed. One stream is enough.

#include "kernels.h"
#include "pairs.h"

namespace corpus
{
namespace
{
bool stale_graph_input(bool mended)
{
  const fixture f;
  int* const input = pooled_ones(f.first);
  begin_capture(f.first);
  copy<<<blocks, threads, 0, f.first>>>(f.result, input); // race: stale_graph_input
  const auto graph = instantiate(end_capture(f.first));
  if (!mended)
  {
    check(cudaFreeAsync(input, f.first)); // race: stale_graph_input
  }
  check(cudaGraphLaunch(graph, f.first));
  if (mended)
  {
    check(cudaFreeAsync(input, f.first));
  }
  return device_holds(f.result, 1);
}

//! The address is valid again at the second launch, which overwrites the data of its new owner.
bool stale_graph_reused(bool mended)
{
  const auto stream  = new_stream();
  int* const scratch = pooled_ones(stream);
  begin_capture(stream);
  fill<<<blocks, threads, 0, stream>>>(scratch, 2); // race: stale_graph_reused
  const auto graph = instantiate(end_capture(stream));
  check(cudaGraphLaunch(graph, stream));
  if (!mended)
  {
    check(cudaFreeAsync(scratch, stream)); // race: stale_graph_reused
  }
  const int* const next = pooled_ones(stream);
  if (!mended && next != scratch)
  {
    skip("the pool did not hand out the address again");
  }
  check(cudaGraphLaunch(graph, stream));
  return device_holds(next, 1);
}

//! Both variants replace the buffer. The twin also updates the graph, after which the address may well be the same.
bool stale_graph_not_updated(bool mended)
{
  const fixture f;
  const auto reading = [&](const int* input) {
    begin_capture(f.first);
    copy<<<blocks, threads, 0, f.first>>>(f.result, input); // race: stale_graph_not_updated
    return end_capture(f.first);
  };
  int* const first = pooled_ones(f.first);
  const auto graph = instantiate(reading(first));
  check(cudaGraphLaunch(graph, f.first));
  check(cudaFreeAsync(first, f.first)); // race: stale_graph_not_updated
  const int* const second = pooled_ones(f.first);
  if (mended)
  {
    cudaGraphExecUpdateResultInfo outcome{};
    check(cudaGraphExecUpdate(graph, reading(second), &outcome));
  }
  check(cudaGraphLaunch(graph, f.first));
  return device_holds(f.result, 1);
}
} // namespace

std::vector<pair> stale_graph_pairs()
{
  return {
    {"stale_graph_input", stale_graph_input, hazard::use_after_free},
    {"stale_graph_reused", stale_graph_reused, hazard::use_after_free},
    {"stale_graph_not_updated", stale_graph_not_updated, hazard::use_after_free},
  };
}
} // namespace corpus
