// How close measure comes to CUPTI, how soon, and how steadily. With a path, it also writes the errors there as JSON,
// for with_triton.py.

#include <cuda_events/measure.h>

#include "../harness.h"
#include "profiler.h"
#include "workloads.h"

namespace
{
namespace events = cuda_events;
using table      = std::vector<std::vector<std::string>>;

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

double nanoseconds_of(const events::measurement& result)
{
  return static_cast<double>(result.median().count());
}

std::string microseconds(double nanoseconds)
{
  return bench::fixed(nanoseconds / 1000, 2);
}

events::measurement measure_row(cuda::stream_ref stream, const row& each, events::measure_options options = {})
{
  options.cold_cache = each.cold;
  return events::measure(stream, [&](cudaStream_t on) { workload_launch(each.workload, on); }, options);
}

// What people write by hand: two events and no gate.
double plain_pair(cuda::stream_ref stream, const row& each)
{
  const events::detail::cache_flusher flusher{events::detail::context_of(stream.get(), "flush")};
  const cuda::timed_event start{stream};
  const cuda::timed_event end{stream};
  std::vector<double> times;
  for (int sample = 0; sample < 101; ++sample)
  {
    if (each.cold)
    {
      flusher.flush(stream.get());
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
  const events::measurement result          = measure_row(stream, each, options);
  const auto all                            = cupti.take();
  if (per_run == 0 || all.size() < per_run * result.samples().size())
  {
    throw std::runtime_error{"CUPTI dropped records"};
  }
  std::vector<double> spans;
  std::vector<double> sums;
  for (std::size_t first = all.size() - (per_run * result.samples().size()); first < all.size(); first += per_run)
  {
    spans.push_back(static_cast<double>(all[first + per_run - 1].end - all[first].start));
    sums.push_back(0);
    for (std::size_t index = first; index < first + per_run; ++index)
    {
      sums.back() += static_cast<double>(all[index].end - all[index].start);
    }
  }
  each.reference     = bench::median(spans);
  each.busy          = bench::median(sums);
  each.when_profiled = nanoseconds_of(result);
}

void report_errors(const std::vector<row>& rows)
{
  table lines{{"us", "cache", "CUPTI", "sum", "measure", "error", "pair's error", "profiled", "seconds", "goal"}};
  for (const row& each : rows)
  {
    const double error = each.measured - each.reference;
    std::string goal;
    if (workload_is_one_kernel(each.workload))
    {
      goal = each.reference <= 100e3 ? bench::verdict("0.3 us, 0.1 s", std::abs(error) <= 300 && each.seconds <= 0.1)
                                     : bench::verdict("0.5%", std::abs(error) <= 0.005 * each.reference);
    }
    lines.push_back({workload_name(each.workload),
                     each.cold ? "cold" : "warm",
                     microseconds(each.reference),
                     microseconds(each.busy),
                     microseconds(each.measured),
                     microseconds(error),
                     microseconds(each.pair - each.reference),
                     microseconds(each.when_profiled),
                     bench::fixed(each.seconds, 3),
                     goal});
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

auto spin_for(double microseconds)
{
  return [=](cudaStream_t stream) { workload_spin(stream, microseconds); };
}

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
            << bench::fixed(seconds[0] - seconds[1], 3) << " s; "
            << bench::verdict("0.1 s", seconds[0] - seconds[1] <= 0.1) << "\n\n";
}

void report_steadiness(cuda::stream_ref stream, const std::vector<row>& rows)
{
  std::size_t kernels = 0;
  std::size_t steady  = 0;
  for (const row& each : rows)
  {
    if (!workload_is_one_kernel(each.workload) || each.measured > 100e3)
    {
      continue;
    }
    std::vector<double> medians(10);
    for (double& median : medians)
    {
      median = nanoseconds_of(measure_row(stream, each));
    }
    const auto [low, high] = std::minmax_element(medians.begin(), medians.end());
    ++kernels;
    if (*high - *low <= std::max(100.0, 0.01 * *low))
    {
      ++steady;
      continue;
    }
    std::cout << "  " << workload_name(each.workload) << (each.cold ? ", cold: " : ", warm: ") << microseconds(*low)
              << " to " << microseconds(*high) << " us\n";
  }
  std::cout << "ten runs: " << steady << " of " << kernels << " kernels steady; "
            << bench::verdict("medians within 0.1 us or 1%", steady == kernels) << '\n';
}

void report_comparisons(cuda::stream_ref stream)
{
  const auto claims = [&](int tries, auto baseline, auto candidate, auto counts) {
    int count = 0;
    for (int attempt = 0; attempt < tries; ++attempt)
    {
      count += counts(events::compare(stream, baseline, candidate).verdict()) ? 1 : 0;
    }
    return count;
  };
  const int false_claims = claims(
    100, spin_for(10), spin_for(10), [](events::verdict said) { return said != events::verdict::indistinguishable; });
  const int found =
    claims(20, spin_for(10), spin_for(9.7), [](events::verdict said) { return said == events::verdict::faster; });
  std::cout << "compare with itself: a difference claimed " << false_claims << " times in 100; "
            << bench::verdict("at most 5", false_claims <= 5) << "\ncompare with 3% less: found " << found
            << " times in 20; " << bench::verdict("always", found == 20) << "\n\n";
}
} // namespace

int main(int count, char** arguments)
{
  return bench::run([&] {
    const cuda::stream stream{cuda::device_ref{0}};
    std::vector<row> rows;
    for (const bool cold : {false, true})
    {
      for (int workload = 0; workload < workload_count(); ++workload)
      {
        rows.push_back({workload, cold});
      }
    }
    report_calibration(stream);
    for (row& each : rows)
    {
      const auto start = bench::clock::now();
      each.measured    = nanoseconds_of(measure_row(stream, each));
      each.seconds     = bench::nanoseconds_since(start) / 1e9;
      each.pair        = plain_pair(stream, each);
    }
    report_steadiness(stream, rows);
    report_comparisons(stream);

    const profiler cupti;
    for (row& each : rows)
    {
      profile(stream, cupti, each);
    }
    report_errors(rows);
    if (count > 1)
    {
      write_errors(rows, arguments[1]);
    }
  });
}
