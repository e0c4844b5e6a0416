// How costs grow: each at one size, and at ten times that.

#include "harness.h"

#include <cuda_events/basic_event.h>
#include <cuda_events/graph.h>
#include <cuda_events/host_event.h>
#include <cuda_events/on_done.h>
#include <cuda_events/pool.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/sync.h>
#include <cuda_events/trace.h>

#include <future>
#include <sstream>
#include <thread>

namespace
{
namespace events = cuda_events;
using namespace std::chrono_literals;

constexpr cuda::device_ref device{0};

template <class Work>
double time_of(Work work)
{
  const bench::clock::time_point start = bench::clock::now();
  work();
  return bench::nanoseconds_since(start);
}

//! Runs `work` while the stream captures.
template <class Work>
void in_capture(cuda::stream_ref stream, Work work)
{
  const events::detail::stream_capture capture{stream.get(), "capture"};
  work();
}

double captured_record(int leases_set_aside)
{
  const cuda::stream stream{device};
  events::event_pool pool;
  std::vector<events::event_lease<>> leases;
  in_capture(stream, [&] {
    std::generate_n(std::back_inserter(leases), leases_set_aside, [&] { return pool.record(stream); });
  });
  double time = 0;
  std::thread{[&] {
    leases.clear(); // They wait for the thread that recorded them.
    constexpr int records = 1000;
    in_capture(stream, [&] {
      time = time_of([&] { bench::repeat([&] { static_cast<void>(pool.record(stream)); })(records); }) / records;
    });
  }}.join();
  return time;
}

std::vector<events::graph_node> add_roots(events::graph& graph, const cuda::event& event, int count)
{
  std::vector<events::graph_node> roots;
  std::generate_n(std::back_inserter(roots), count, [&] { return graph.add_wait(event); });
  return roots;
}

double join(int nodes)
{
  const cuda::event event{device};
  events::graph graph{device};
  const std::vector<events::graph_node> roots = add_roots(graph, event, nodes);
  return time_of([&] { graph.add_wait(event, roots); });
}

double raw_join(int nodes)
{
  const cuda::event event{device};
  events::graph graph{device};
  std::vector<cudaGraphNode_t> roots;
  for (const events::graph_node& root : add_roots(graph, event, nodes))
  {
    roots.push_back(root.get());
  }
  cudaGraphNode_t added = nullptr;
  return time_of([&] {
    events::detail::check_status(
      events::detail::driver::graph_add_wait(&added, graph.get(), roots.data(), roots.size(), event.get()), "join");
  });
}

double overlapping_regions(int count)
{
  const cuda::stream stream{device};
  const events::recorder trace;
  events::stopwatch watch{{1, static_cast<std::size_t>(count)}};
  std::vector<events::stopwatch::region> open;
  std::generate_n(std::back_inserter(open), count, [&] { return watch.time("region", stream); });
  for (events::stopwatch::region& each : open)
  {
    each.stop();
  }
  watch.sync();
  std::ostringstream out;
  return time_of([&] { events::write_chrome_trace(out, trace); });
}

std::string table_beside(int label_bytes, double& time)
{
  const cuda::stream stream{device};
  events::stopwatch watch;
  static_cast<void>(watch.time(std::string(static_cast<std::size_t>(label_bytes), 'x'), stream));
  for (int each = 1; each < 256; ++each)
  {
    static_cast<void>(watch.time(std::to_string(each), stream));
  }
  watch.sync();
  const events::stopwatch_report report = watch.report();
  std::ostringstream out;
  time = time_of([&] { out << report; });
  return out.str();
}

double table_time(int label_bytes)
{
  double time = 0;
  table_beside(label_bytes, time);
  return time;
}

double table_bytes(int label_bytes)
{
  double time = 0;
  return static_cast<double>(table_beside(label_bytes, time).size());
}

//! A callback that starts the next, until `stop`.
struct chain
{
  const events::host_event* always_done;
  const std::atomic<bool>* stop;
  std::shared_ptr<void> alive;

  void operator()(const std::exception_ptr& /*error*/) const
  {
    if (!*stop)
    {
      events::on_done(*always_done, *this);
    }
  }
};

//! From letting a stream go until its event's callback, which was started amid those of a stream that stays held.
template <int Chains>
double out_of_turn_delay(int pending)
{
  const cuda::stream held{device};
  const cuda::stream early{device};
  events::host_event go_held;
  events::host_event go_early;
  events::host_event always_done;
  always_done.signal();
  std::atomic<bool> stop{false};
  std::promise<bench::clock::time_point> called;
  events::host_event all_ended;
  std::shared_ptr<void> alive{nullptr, [&](void*) { all_ended.signal(); }};

  events::wait(held, go_held);
  events::wait(early, go_early);
  for (int each = 0; each < pending; ++each)
  {
    events::on_done(cuda::event{held}, [alive](const std::exception_ptr&) {});
    if (each == pending / 2)
    {
      events::on_done(cuda::event{early},
                      [&, alive](const std::exception_ptr&) { called.set_value(bench::clock::now()); });
    }
  }
  for (int each = 0; each < Chains; ++each)
  {
    chain{&always_done, &stop, alive}(nullptr);
  }
  static int trial = 0;
  std::this_thread::sleep_for(20ms + (++trial * 3779us % 20ms)); // At another point of the sweep each time.
  const bench::clock::time_point start = bench::clock::now();
  go_early.signal();
  const std::chrono::duration<double, std::nano> delay = called.get_future().get() - start;
  stop                                                 = true;
  go_held.signal();
  alive.reset();
  all_ended.sync();
  return delay.count();
}

struct cost
{
  const char* name;
  double (*at)(int);
  int size;
  int trials;
  std::string (*text)(double) = bench::format_duration;
};
} // namespace

int main()
{
  return bench::run([] {
    const auto bytes = [](double count) { return bench::fixed(count, 0) + " B"; };
    const std::vector<cost> costs{
      {"A captured record beside n leases set aside", captured_record, 10'000, 3},
      {"A graph node after n others", join, 10'000, 3},
      {"The same by the driver's own call", raw_join, 10'000, 3},
      {"A Chrome trace of n overlapping regions", overlapping_regions, 1600, 3},
      {"A table of 256 labels, one of n bytes", table_time, 100'000, 5},
      {"That table's size", table_bytes, 100'000, 1, bytes},
      {"on_done's delay, out of turn among n pending", out_of_turn_delay<0>, 1000, 21},
      {"The same beside 64 re-arming callbacks", out_of_turn_delay<64>, 1000, 21},
    };
    std::vector<std::vector<std::string>> rows{{"cost", "n", "at n", "at 10 n", "ratio"}};
    for (const cost& each : costs)
    {
      std::vector<double> small;
      std::vector<double> large;
      for (int trial = 0; trial < each.trials; ++trial)
      {
        small.push_back(each.at(each.size));
        large.push_back(each.at(10 * each.size));
      }
      rows.push_back({each.name,
                      std::to_string(each.size),
                      each.text(bench::median(small)),
                      each.text(bench::median(large)),
                      bench::times(bench::median(large) / bench::median(small))});
    }
    bench::print_table(rows);
  });
}
