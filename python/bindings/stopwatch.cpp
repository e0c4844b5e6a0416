// The stopwatch. Each call releases the GIL, since a record can block on a full launch queue.
#include "bindings.h"

#include <cuda_events/stopwatch.h>

namespace bindings
{
namespace
{
// It is its own context manager, since one in Python would add a fifth to a region's cost.
struct region
{
  nb::object stream; // It must outlive the region.
  events::stopwatch::region timed;
};

// The quantile function of a label, as steps: the greatest share that gives each time, and that time.
using quantile_steps = std::vector<std::pair<double, std::int64_t>>;

quantile_steps steps_of(const events::region_statistics& statistics)
{
  const std::uint64_t count = statistics.count();
  const auto share_of = [&](std::uint64_t rank) { return static_cast<double>(rank) / static_cast<double>(count); };
  quantile_steps steps;
  for (std::uint64_t last = 1; last <= count; ++last)
  {
    const auto time = statistics.quantile(share_of(last));
    for (std::uint64_t beyond = count + 1; beyond - last > 1;)
    {
      const std::uint64_t middle                                      = last + ((beyond - last) / 2);
      (statistics.quantile(share_of(middle)) == time ? last : beyond) = middle;
    }
    steps.emplace_back(share_of(last), time.count());
  }
  return steps;
}

std::tuple<std::string, std::string, std::vector<quantile_steps>> report(events::stopwatch& watch, bool reset)
{
  const released_gil gil;
  const events::stopwatch_report found = reset ? watch.reset() : watch.report();
  std::vector<quantile_steps> steps(found.regions.size());
  std::transform(found.regions.begin(), found.regions.end(), steps.begin(), steps_of);
  return {detail::report_json(found), detail::report_table(found), std::move(steps)};
}

region begin(events::stopwatch& watch, std::string_view label, const python_stream& stream, nb::object owner)
{
  const auto start = [&] {
    const released_gil gil;
    return watch.time(label, stream_scope{stream}.get());
  };
  return {std::move(owner), start()};
}

void stop(region& open)
{
  events::stopwatch::region taken = std::move(open.timed); // Under the GIL, so that only one thread stops it.
  const released_gil gil;
  taken.stop();
}

void sync(events::stopwatch& watch)
{
  const released_gil gil;
  detail::access::sync_polling(watch, [&] { gil.check_signals(); });
}
} // namespace

void bind_stopwatch(nb::module_& module)
{
  const auto any = nb::arg().none();
  nb::class_<region>(module, "Region", "The part of a stream from Stopwatch.time until the with block ends, or stop().")
    .def("stop", stop, "Ends the region, unless it has ended.")
    .def("__bool__", [](const region& open) { return static_cast<bool>(open.timed); })
    .def("__enter__", [](nb::object self) { return self; })
    .def("__exit__", [](region& open, nb::handle, nb::handle, nb::handle) { stop(open); }, any, any, any);
  nb::class_<events::stopwatch>(module, "Stopwatch")
    .def("__init__",
         [](events::stopwatch* place, const std::map<std::string, std::size_t>& limits) {
           events::stopwatch_options options;
           for (const auto& [name, limit] : {std::pair{"max_labels", &options.max_labels},
                                             std::pair{"max_pending", &options.max_pending},
                                             std::pair{"max_pending_per_stream", &options.max_pending_per_stream}})
           {
             *limit = limits.count(name) != 0 ? limits.at(name) : *limit;
           }
           new (place) events::stopwatch{options};
         })
    .def("begin", begin, nb::arg(), nb::arg(), any)
    .def("report", report)
    .def("sync", sync);
}
} // namespace bindings
