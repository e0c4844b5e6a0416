// The pool against NVIDIA's core, polled_event against a query, and deadline waits against spinning.

#include <cuda_events/basic_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <atomic>
#include <ctime>
#include <thread>

#include "../allocations.h"
#include "../harness.h"
#include "../spin.cuh"
#include "cases.h"

namespace
{
namespace events = cuda_events;
using table      = std::vector<std::vector<std::string>>;

constexpr cuda::device_ref device{0};
constexpr int thread_count = 8;

// What one thread works with.
struct lane
{
  cuda::stream stream{device};
  cuda::stream other{device};
  cuda::event event{other};
  events::polled_event polled{device};
  core_cases nvidia = nvidia_cases({stream.get(), other.get(), event.get()});
};

// Nanoseconds a call as each of the threads sees it, with all at work.
double on_threads(std::vector<lane>& lanes, int calls, const std::function<bench::batch(lane&)>& batch_for)
{
  std::atomic<std::size_t> ready{0};
  std::vector<double> times(lanes.size());
  std::vector<std::thread> threads;
  threads.reserve(lanes.size());
  for (std::size_t index = 0; index < lanes.size(); ++index)
  {
    threads.emplace_back([&, index] {
      cudaSetDevice(0);
      const bench::batch batch = batch_for(lanes[index]);
      batch(10);
      for (++ready; ready < lanes.size();)
      {
      }
      const auto start = bench::clock::now();
      batch(calls);
      times[index] = bench::nanoseconds_since(start) / calls;
    });
  }
  for (std::thread& thread : threads)
  {
    thread.join();
  }
  return bench::median(times);
}

void add_speedup(table& rows, const std::string& name, const std::vector<double>& time)
{
  const double speedup = time[1] / time[0];
  rows.push_back({name, bench::fixed(time[0], 1), bench::fixed(time[1], 1), bench::times(speedup)});
}

void compare_calls()
{
  events::event_pool pool;
  std::vector<lane> lanes(thread_count);
  lane& one = lanes.front();

  const auto settle    = [&] { bench::check(cudaDeviceSynchronize()); };
  const auto lease     = [&](lane& on) { return bench::repeat([&] { bench::keep(pool.record(on.stream).get()); }); };
  const auto construct = [](lane& on) { return on.nvidia.construct_on_stream; };
  const auto poll      = [](lane& on) { return bench::repeat([&] { bench::keep(on.polled.is_done()); }); };
  const auto query     = [](lane& on) {
    return bench::repeat([event = on.event.get()] { events::detail::driver::event_query(event); });
  };
  const auto reuse = [](lane& on) { return on.nvidia.record; };
  // Every thread asks about the first lane's event.
  const auto shared   = [&](auto batch_for) { return [&, batch_for](lane& /*own*/) { return batch_for(one); }; };
  const auto threaded = [&](const auto& before, int our_calls, const auto& ours, const auto& theirs) {
    std::vector<double> our_times;
    std::vector<double> their_times;
    for (int round = 0; round < 7; ++round)
    {
      before();
      our_times.push_back(on_threads(lanes, our_calls, ours));
      their_times.push_back(on_threads(lanes, 5000, theirs));
      settle();
    }
    return std::vector<double>{bench::median(our_times), bench::median(their_times)};
  };
  const auto keep_pending = [&] {
    for (lane& each : lanes)
    {
      bench::spin(each.other.get(), 200e3);
      each.event.record(each.other);
      each.polled.record(each.other);
    }
  };
  const bench::batch join          = bench::repeat([&] { pool.join(one.stream, one.other); });
  const bench::batch record_polled = bench::repeat([&] { one.polled.record(one.other); });

  table rows{{"ns a call", "ours", "theirs", "speed-up"}};
  add_speedup(rows, "pool.record, NVIDIA's event{stream}", bench::interleave({lease(one), construct(one)}, settle));
  add_speedup(rows, "  on 8 threads", threaded(settle, 5000, lease, construct));
  add_speedup(rows, "  the floor: a bare record on 8 threads", threaded(settle, 5000, reuse, construct));
  add_speedup(rows, "pool.join, NVIDIA's wait(stream)", bench::interleave({join, one.nvidia.wait_stream}, settle));
  add_speedup(rows, "polled is_done, cuEventQuery", bench::interleave({poll(one), query(one)}, settle, 2000));
  add_speedup(rows, "  on 8 threads, a pending event each", threaded(keep_pending, 2000000, poll, query));
  add_speedup(rows, "  on 8 threads, one pending event", threaded(keep_pending, 2000000, shared(poll), shared(query)));
  add_speedup(rows, "polled record, plain record", bench::interleave({record_polled, one.nvidia.record}, settle));
  bench::print_table(rows);

  const bench::batch leases = lease(one);
  leases(1000);
  const long resident    = bench::resident_kib();
  const long allocations = bench::allocations_in([&] { leases(10'000'000); });
  const long growth      = bench::resident_kib() - resident;
  std::cout << "10 million leases after the first thousand: " << allocations << " allocations, " << growth
            << " KiB more resident\n\n";
}

double thread_nanoseconds()
{
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (1e9 * static_cast<double>(time.tv_sec)) + static_cast<double>(time.tv_nsec);
}

struct waiting
{
  double median;
  double core_share;
};

// The time from a launch to the end of each way of waiting for it, in turns.
std::vector<waiting> time_waits(double microseconds, int rounds)
{
  const cuda::stream stream{device};
  const events::basic_event<> plain{device};
  const events::basic_event<events::flags::blocking_sync> blocking{device};
  const std::function<void()> ways[] = {[&] {
                                          plain.record(stream);
                                          for (cudaEvent_t event = plain.get();
                                               events::detail::driver::event_query(event).status == cudaErrorNotReady;)
                                          {
                                          }
                                        },
                                        [&] {
                                          plain.record(stream);
                                          bench::keep(events::sync_for(plain, std::chrono::seconds{10}));
                                        },
                                        [&] {
                                          blocking.record(stream);
                                          blocking.sync();
                                        }};

  std::vector<std::vector<double>> walls(std::size(ways));
  std::vector<waiting> results(std::size(ways));
  for (int round = 0; round < rounds; ++round)
  {
    for (std::size_t way = 0; way < std::size(ways); ++way)
    {
      // A core that has just slept launches slowly, which is no cost of the next way of waiting.
      bench::spin(stream.get(), 200);
      stream.sync();
      const double busy = thread_nanoseconds();
      const auto start  = bench::clock::now();
      bench::spin(stream.get(), microseconds);
      ways[way]();
      walls[way].push_back(bench::nanoseconds_since(start));
      results[way].core_share += (thread_nanoseconds() - busy) / walls[way].back() / rounds;
    }
  }
  for (std::size_t way = 0; way < std::size(ways); ++way)
  {
    results[way].median = bench::median(walls[way]);
  }
  return results;
}

void compare_waits()
{
  table rows{{"work", "wait", "us later than spinning", "share of a core"}};
  const auto add = [&](const char* work, const std::vector<waiting>& ways) {
    for (std::size_t way = 1; way < ways.size(); ++way)
    {
      const double later = (ways[way].median - ways[0].median) / 1000;
      rows.push_back({work,
                      way == 1 ? "sync_for" : "blocking event",
                      bench::fixed(later, 1),
                      bench::fixed(100 * ways[way].core_share, 1) + "%"});
    }
  };
  add("100 us", time_waits(100, 501));
  add("10 ms", time_waits(10e3, 61));
  bench::print_table(rows);
}
} // namespace

int main()
{
  return bench::run([] {
    bench::check(cudaSetDevice(0));
    compare_calls();
    compare_waits();
  });
}
