// Reads from a cold cache: cold_cache beside eviction by a kernel of the benchmark's own, and beside Nsight Compute.

#include "sections.h"

namespace accuracy
{
namespace
{
constexpr int sizes_mib[]      = {4, 16, 32, 64, 256};
constexpr std::size_t launches = 9;

// The median for each size, in nanoseconds; nothing if ncu is missing or may not read the GPU's counters.
std::vector<double> nsight_compute_times()
{
  std::vector<double> all;
  const std::vector<std::string> lines = lines_of_child(
    "ncu --cache-control all --clock-control none --metrics gpu__time_duration.sum --print-units base --kernel-name "
    "regex:read_all",
    "cold-launches");
  for (const std::string& line : lines)
  {
    if (line.find("gpu__time_duration.sum") != std::string::npos)
    {
      std::string number = line.substr(line.rfind(' ', line.find_last_of("0123456789")));
      number.erase(std::remove(number.begin(), number.end(), ','), number.end());
      all.push_back(std::stod(number));
    }
  }
  if (all.size() != launches * std::size(sizes_mib))
  {
    std::cout << "Nsight Compute gave no times: " << (lines.empty() ? "\n" : lines.back());
    return {};
  }
  std::vector<double> medians;
  for (auto first = all.begin(); first != all.end(); first += launches)
  {
    medians.push_back(bench::median({first, first + launches}));
  }
  return medians;
}
} // namespace

void launch_cold_reads(cuda::stream_ref stream)
{
  for (const int size : sizes_mib)
  {
    for (std::size_t launch = 0; launch < launches; ++launch)
    {
      workload_read(stream.get(), size);
    }
  }
  stream.sync();
}

void report_cold_reads(cuda::stream_ref stream)
{
  events::measure_options cold;
  cold.cold_cache = true;
  events::measure_options evicted;
  evicted.setup = workload_evict;

  const std::vector<double> nsight = nsight_compute_times();
  table lines{{"MiB read", "warm", "cold_cache", "evicted by reading", "error", "Nsight Compute"}};
  for (std::size_t index = 0; index < std::size(sizes_mib); ++index)
  {
    const auto body        = [&](cudaStream_t on) { workload_read(on, sizes_mib[index]); };
    const double warm      = nanoseconds_of(events::measure(stream, body));
    const double ours      = nanoseconds_of(events::measure(stream, body, cold));
    const double reference = nanoseconds_of(events::measure(stream, body, evicted));
    const double error     = (ours / reference) - 1;
    lines.push_back({std::to_string(sizes_mib[index]),
                     microseconds(warm),
                     microseconds(ours),
                     microseconds(reference),
                     percent(error),
                     nsight.empty() ? "-" : microseconds(nsight[index])});
  }
  bench::print_table(lines);
}
} // namespace accuracy
