// How soon measure has a result, and how well its results agree: from call to call, under load, and between processes.

#include <sstream>
#include <thread>

#include "sections.h"

namespace accuracy
{
void report_calibration(cuda::stream_ref stream)
{
  double seconds[2] = {};
  double overhead   = 0;
  for (double& each : seconds)
  {
    const auto start = bench::clock::now();
    overhead         = static_cast<double>(events::measure(stream, spin_for(1)).excess().count());
    each             = bench::nanoseconds_since(start) / 1e9;
  }
  std::cout << "calibration: an overhead of " << microseconds(overhead) << " us, in "
            << bench::fixed(seconds[0] - seconds[1], 3) << " s\n\n";
}

void report_steadiness(cuda::stream_ref stream)
{
  std::size_t kernels = 0;
  std::size_t steady  = 0;
  std::vector<double> seconds;
  for (int index = 0; index < 2 * workload_count(); ++index)
  {
    const int workload = index % workload_count();
    const bool cold    = index >= workload_count();
    if (!workload_is_one_kernel(workload) || nanoseconds_of(measure_workload(stream, workload, cold)) > 100e3)
    {
      continue;
    }
    std::vector<double> medians(10);
    for (double& median : medians)
    {
      const auto start = bench::clock::now();
      median           = nanoseconds_of(measure_workload(stream, workload, cold));
      seconds.push_back(bench::nanoseconds_since(start) / 1e9);
    }
    const auto [low, high] = std::minmax_element(medians.begin(), medians.end());
    ++kernels;
    if (*high - *low <= std::max(100.0, 0.01 * *low))
    {
      ++steady;
      continue;
    }
    std::cout << "  " << workload_name(workload) << (cold ? ", cold: " : ", warm: ") << microseconds(*low) << " to "
              << microseconds(*high) << " us\n";
  }
  const auto slow = std::count_if(seconds.begin(), seconds.end(), [](double each) { return each > 0.06; });
  std::cout << "ten calls: " << steady << " of " << kernels
            << " kernels within 0.1 us or 1%\ntime to a result: " << bench::fixed(bench::median(seconds), 3)
            << " s, at most " << bench::fixed(*std::max_element(seconds.begin(), seconds.end()), 3)
            << " s, and over 0.06 s in " << slow << " of " << seconds.size() << " calls\n\n";
}

void report_clocks(cuda::stream_ref stream)
{
  for (const auto clocks : {events::clock_state::boost, events::clock_state::sustained})
  {
    events::measure_options options;
    options.clocks = clocks;
    table lines{
      {"bf16 product, " + std::string{events::detail::name_of(clocks)}, "MHz", "samples", "seconds", "warnings"}};
    std::vector<double> medians(10);
    for (double& median : medians)
    {
      const auto start                 = bench::clock::now();
      const events::measurement result = events::measure(stream, workload_product, options);
      median                           = nanoseconds_of(result);
      lines.push_back({microseconds(median) + " us",
                       bench::fixed(result.sm_clock_mhz(), 0),
                       std::to_string(result.samples().size()),
                       bench::fixed(bench::nanoseconds_since(start) / 1e9, 2),
                       warnings_text(result)});
    }
    lines.push_back({"within " + percent(spread_of(medians))});
    bench::print_table(lines);
  }
  std::this_thread::sleep_for(std::chrono::seconds{1}); // The next section wants a rested GPU.
}

namespace
{
// Kernels of about 1.5 us.
const std::vector<events::named_body>& short_kernels()
{
  static const std::vector<events::named_body> all{
    {"arithmetic", workload_arithmetic},
    {"transpose", workload_transpose},
    {"stencil", [](cudaStream_t on) { workload_stencil(on, 410); }},
  };
  return all;
}

std::string range_text(const std::vector<double>& times)
{
  const auto [low, high] = std::minmax_element(times.begin(), times.end());
  return bench::format_duration(*low) + " to " + bench::format_duration(*high) + ", " + percent(spread_of(times));
}

double time_in_graph(cuda::stream_ref stream, const events::stream_function& body)
{
  events::measure_options options;
  options.graph_runs = 100;
  return nanoseconds_of(events::measure(stream, body, options));
}
} // namespace

void print_short_kernels(cuda::stream_ref stream)
{
  for (const events::named_body& each : short_kernels())
  {
    std::cout << time_in_graph(stream, each.body) << ' ' << nanoseconds_of(events::measure(stream, each.body)) << ' ';
  }
  std::cout << '\n';
}

void report_processes(cuda::stream_ref stream)
{
  std::vector<std::vector<double>> columns(2 * short_kernels().size());
  for (int process = 0; process < 10; ++process)
  {
    const std::vector<std::string> lines = lines_of_child("", "one-process");
    std::istringstream last{lines.empty() ? "" : lines.back()};
    for (std::vector<double>& column : columns)
    {
      if (!(last >> column.emplace_back()))
      {
        throw std::runtime_error{"a child process failed: " + last.str()};
      }
    }
  }
  table lines{{"ten processes", "without a graph", "graph_runs = 100"}};
  for (std::size_t index = 0; index < short_kernels().size(); ++index)
  {
    const std::vector<double>& in_graph = columns[2 * index];
    lines.push_back({short_kernels()[index].name, range_text(columns[(2 * index) + 1]), range_text(in_graph)});
  }
  bench::print_table(lines);

  // How much of that is the kernel's own doing.
  std::vector<double> same;
  std::vector<double> moved;
  for (int place = 0; place < 10; ++place)
  {
    same.push_back(time_in_graph(stream, short_kernels().back().body));
    moved.push_back(time_in_graph(stream, [=](cudaStream_t on) { workload_stencil_at(on, 410, 16 * place); }));
  }
  std::cout << "the stencil in one process, on the same memory: " << range_text(same)
            << "; on ten parts of its buffers: " << range_text(moved) << "\n\n";
}
} // namespace accuracy
