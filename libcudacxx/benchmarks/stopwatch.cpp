// What a stopwatch region costs beside two raw timed records, and the memory that many regions take.

#include <cuda_events/basic_event.h>
#include <cuda_events/stopwatch.h>

#include "harness.h"

namespace
{
namespace events = cuda_events;
using bench::fixed;

// A region that was not timed would be cheap, and spoil the figure.
void require_all_timed(events::stopwatch& watch)
{
  watch.sync();
  const events::stopwatch_report report = watch.report();
  if (report.over_max_pending + report.over_max_labels + report.captured + report.pending != 0)
  {
    std::cerr << report;
    throw std::runtime_error{"some regions were not timed"};
  }
}

void cost_of_a_region(const cuda::stream& stream)
{
  const events::basic_event<events::flags::timing> start{stream};
  const events::basic_event<events::flags::timing> end{stream};
  events::stopwatch watch;
  const auto raw = [on = stream.get(), first = start.get(), second = end.get()] {
    events::detail::driver::event_record(first, on);
    events::detail::driver::event_record(second, on);
  };
  // The driver's first look at a finished record costs as much as the record did.
  std::vector<cuda::timed_event> ring;
  while (ring.size() < 128)
  {
    ring.emplace_back(stream);
  }
  std::size_t next        = 0;
  const auto raw_and_read = [&] {
    float milliseconds = 0;
    events::detail::driver::event_elapsed(&milliseconds, ring[next].get(), ring[next + 1].get());
    events::detail::driver::event_record(ring[next].get(), stream.get());
    events::detail::driver::event_record(ring[next + 1].get(), stream.get());
    next = (next + 2) % ring.size();
  };
  const auto region = [&] { const auto timed = watch.time("attention", stream); };
  // Only the stream is settled: whatever a batch leaves to aggregate, the next one pays for.
  const auto settle = [&] { stream.sync(); };
  const std::vector<double> times =
    bench::interleave({bench::repeat(raw), bench::repeat(region), bench::repeat(raw_and_read)}, settle, 330);
  require_all_timed(watch);

  bench::print_table(
    {{"", "ns", "ratio"},
     {"two raw timed records", fixed(times[0], 0)},
     {"the floor: those, and reading their time once", fixed(times[2], 0), bench::times(times[2] / times[0])},
     {"a region, with aggregation", fixed(times[1], 0), bench::times(times[1] / times[0])}});
}

void memory(const cuda::stream& stream, long regions)
{
  events::stopwatch watch;
  std::vector<std::vector<std::string>> rows{{"regions", "resident KiB", ""}};
  for (long done = 0; done < regions;)
  {
    for (const long next = done + (regions / 5); done < next; ++done)
    {
      const auto timed = watch.time(done % 2 == 0 ? "even" : "odd", stream);
    }
    rows.push_back({std::to_string(done), std::to_string(bench::resident_kib())});
  }
  require_all_timed(watch);
  bench::print_table(rows);
}
} // namespace

//! An argument replaces the ten million regions of the second part, which take about half a minute.
int main(int count, char** arguments)
{
  return bench::run([&] {
    const cuda::stream stream{cuda::device_ref{0}};
    cost_of_a_region(stream);
    memory(stream, std::max(5L, count > 1 ? std::stol(arguments[1]) : 10'000'000));
  });
}
