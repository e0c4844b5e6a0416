// How close measure comes to CUPTI and, for large grids, to a kernel's share of a graph.

#include <cuda_events/graph.h>

#include "profiler.h"
#include "sections.h"

namespace accuracy
{
namespace
{
struct row
{
  int workload;
  bool cold;
  double measured      = 0;
  double seconds       = 0;
  double pair          = 0;
  double reference     = 0; // From the start of the first activity to the end of the last.
  double busy          = 0; // Their sum.
  double when_profiled = 0;
};

struct grid_row
{
  int blocks;
  double measured    = 0;
  double graph_share = 0;
  double profiled    = 0;
};

// What people write by hand: two events and no gate.
double plain_pair(cuda::stream_ref stream, const row& each)
{
  const cuda::timed_event start{stream};
  const cuda::timed_event end{stream};
  std::vector<double> times;
  for (int sample = 0; sample < 101; ++sample)
  {
    if (each.cold)
    {
      workload_evict(stream.get());
    }
    stream.sync();
    start.record(stream);
    workload_launch(each.workload, stream.get());
    end.record(stream);
    end.sync();
    times.push_back(static_cast<double>((end - start).count()));
  }
  return bench::median(times);
}

// The same launches under the same conditions, as CUPTI sees them.
void profile(cuda::stream_ref stream, const profiler& cupti, row& each)
{
  workload_launch(each.workload, stream.get());
  stream.sync();
  const std::size_t per_run = cupti.take().size();

  events::measure_options options;
  options.min_samples = options.max_samples = 101;
  const events::measurement result          = measure_workload(stream, each.workload, each.cold, options);
  const auto all                            = cupti.take();
  if (per_run == 0 || all.size() < per_run * result.samples().size())
  {
    throw std::runtime_error{"CUPTI dropped records"};
  }
  std::vector<double> spans;
  std::vector<double> sums;
  for (std::size_t first = all.size() - (per_run * result.samples().size()); first < all.size(); first += per_run)
  {
    spans.push_back(0);
    sums.push_back(0);
    for (std::size_t index = first; index < first + per_run; ++index)
    {
      spans.back() = std::max(spans.back(), static_cast<double>(all[index].end - all[first].start));
      sums.back() += static_cast<double>(all[index].end - all[index].start);
    }
  }
  each.reference     = bench::median(spans);
  each.busy          = bench::median(sums);
  each.when_profiled = nanoseconds_of(result);
}

void print_errors(const std::vector<row>& rows)
{
  table lines{{"us", "cache", "CUPTI", "sum", "measure", "error", "pair's error", "profiled", "seconds"}};
  for (const row& each : rows)
  {
    const double error = each.measured - each.reference;
    lines.push_back({workload_name(each.workload),
                     each.cold ? "cold" : "warm",
                     microseconds(each.reference),
                     microseconds(each.busy),
                     microseconds(each.measured),
                     microseconds(error),
                     microseconds(each.pair - each.reference),
                     microseconds(each.when_profiled),
                     bench::fixed(each.seconds, 3)});
  }
  bench::print_table(lines);
}

void write_errors(const std::vector<row>& rows, const char* path)
{
  using events::detail::json_number;
  std::string list;
  for (const row& each : rows)
  {
    list += (list.empty() ? "" : ",\n")
          + events::detail::json_object({{"workload", std::to_string(each.workload)},
                                         {"name", events::detail::json_string(workload_name(each.workload))},
                                         {"one_kernel", workload_is_one_kernel(each.workload) ? "true" : "false"},
                                         {"cold", each.cold ? "true" : "false"},
                                         {"cupti_ns", json_number(each.reference, 0)},
                                         {"measure_ns", json_number(each.measured, 0)},
                                         {"pair_ns", json_number(each.pair, 0)}});
  }
  if (!(std::ofstream{path} << R"({"version":1,"rows":[)" << list << "]}" << std::endl))
  {
    throw std::runtime_error{std::string{"cannot write "} + path};
  }
}

// Between plain events, around a graph of so many that their overhead does not matter.
double share_of_graph(cuda::stream_ref stream, int blocks)
{
  constexpr int launches = 400;
  events::graph graph{cuda::device_ref{0}};
  graph.add([&](cuda::stream_ref on) {
    for (int launch = 0; launch < launches; ++launch)
    {
      workload_stencil(on.get(), blocks);
    }
  });
  std::vector<double> times;
  for (int sample = 0; sample < 5; ++sample)
  {
    graph.submit(stream); // The GPU is busy with this one while the host queues the next.
    const cuda::timed_event start{stream};
    graph.submit(stream);
    const cuda::timed_event end{stream};
    end.sync();
    times.push_back(static_cast<double>((end - start).count()) / launches);
  }
  return bench::median(times);
}

double profile_stencil(cuda::stream_ref stream, const profiler& cupti, int blocks)
{
  for (int launch = 0; launch < 101; ++launch)
  {
    workload_stencil(stream.get(), blocks);
    stream.sync();
  }
  std::vector<double> times;
  for (const profiler::activity& each : cupti.take())
  {
    times.push_back(static_cast<double>(each.end - each.start));
  }
  return bench::median(times);
}

void print_grids(const std::vector<grid_row>& grids)
{
  table lines{{"blocks of a stencil", "share of a graph", "measure", "error", "CUPTI", "CUPTI's error"}};
  for (const grid_row& each : grids)
  {
    const double error = each.measured - each.graph_share;
    lines.push_back({std::to_string(each.blocks),
                     microseconds(each.graph_share),
                     microseconds(each.measured),
                     microseconds(error),
                     microseconds(each.profiled),
                     percent((each.profiled / each.graph_share) - 1)});
  }
  bench::print_table(lines);
}
} // namespace

void report_errors(cuda::stream_ref stream, const char* json_path)
{
  std::vector<row> rows;
  for (int index = 0; index < 2 * workload_count(); ++index)
  {
    row& each        = rows.emplace_back(row{index % workload_count(), index >= workload_count()});
    const auto start = bench::clock::now();
    each.measured    = nanoseconds_of(measure_workload(stream, each.workload, each.cold));
    each.seconds     = bench::nanoseconds_since(start) / 1e9;
    each.pair        = plain_pair(stream, each);
  }
  std::vector<grid_row> grids{{410}, {3000}, {8000}, {30000}, {80000}};
  for (grid_row& each : grids)
  {
    each.measured =
      nanoseconds_of(events::measure(stream, [&](cudaStream_t on) { workload_stencil(on, each.blocks); }));
    each.graph_share = share_of_graph(stream, each.blocks);
  }

  const profiler cupti;
  for (row& each : rows)
  {
    profile(stream, cupti, each);
  }
  for (grid_row& each : grids)
  {
    each.profiled = profile_stencil(stream, cupti, each.blocks);
  }
  print_errors(rows);
  print_grids(grids);
  if (json_path != nullptr)
  {
    write_errors(rows, json_path);
  }
}
} // namespace accuracy
