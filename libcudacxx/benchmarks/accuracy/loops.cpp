// How close loop_time comes to a real loop, which the host times between two synchronisations.

#include "sections.h"

namespace accuracy
{
namespace
{
double real_loop_time(cuda::stream_ref stream, const events::stream_function& body, double estimate)
{
  const int runs = 8 * (1 + static_cast<int>(50e6 / estimate / 8));
  stream.sync();
  const auto start = bench::clock::now();
  for (int run = 0; run < runs; ++run)
  {
    body(stream.get());
  }
  stream.sync();
  return bench::nanoseconds_since(start) / runs;
}

std::vector<events::named_body> loop_bodies()
{
  const auto many = [](cudaStream_t on) {
    for (int launch = 0; launch < 20; ++launch)
    {
      workload_arithmetic(on);
    }
  };
  const auto slow_to_launch = [](cudaStream_t on) {
    const auto start = bench::clock::now();
    workload_spin(on, 10);
    while (bench::nanoseconds_since(start) < 50e3)
    {
    }
  };
  const auto waiting = [](cuda::stream_ref on) {
    workload_spin(on.get(), 30);
    on.sync();
  };
  return {
    {"GPU-bound: 10 us", spin_for(10)},
    {"GPU-bound: 1 ms", spin_for(1000)},
    {"GPU-bound: a read of 256 MiB", [](cudaStream_t on) { workload_read(on, 256); }},
    {"launch-bound: one short kernel", workload_arithmetic},
    {"launch-bound: 20 short kernels", many},
    {"launch-bound: 50 us on the host", slow_to_launch},
    {"periodic: 800 us more in every 8th call",
     [calls = 0](cudaStream_t on) mutable { workload_spin(on, ++calls % 8 == 0 ? 848 : 48); }},
    {"waiting: a synchronisation after 30 us", waiting},
  };
}
} // namespace

void report_loops(cuda::stream_ref stream)
{
  table rows;
  for (const events::named_body& each : loop_bodies())
  {
    std::vector<double> loops;
    std::vector<double> errors;
    std::vector<double> seconds;
    while (errors.size() < 5)
    {
      const auto start = bench::clock::now();
      loops.push_back(static_cast<double>(events::measure(stream, each.body).loop_time().count()));
      seconds.push_back(bench::nanoseconds_since(start) / 1e9);
      errors.push_back((loops.back() / real_loop_time(stream, each.body, loops.back())) - 1);
    }
    const auto [low, high]  = std::minmax_element(errors.begin(), errors.end());
    const std::string range = percent(*low) + " to " + percent(*high);
    rows.push_back({each.name,
                    microseconds(bench::median(loops)),
                    percent(bench::median(errors)),
                    range,
                    bench::fixed(bench::median(seconds), 3)});
  }
  rows.insert(rows.begin(), {"body", "loop_time (us)", "median error", "errors", "seconds to measure"});
  bench::print_table(rows);
}
} // namespace accuracy
