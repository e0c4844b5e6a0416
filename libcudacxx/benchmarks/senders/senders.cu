// How soon when_done continues after the GPU, and how its time grows with the number of pending senders.

#include <cuda_events/basic_event.h>
#include <cuda_events/host_event.h>
#include <cuda_events/on_done.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/sender.h>
#include <cuda_events/sync.h>

#include "harness.h"
#include "spin.cuh"

namespace
{
namespace events = cuda_events;
namespace ex     = cuda::experimental::execution;
using namespace std::chrono_literals;

template <class Event, class Continuation>
void continue_after(const Event& event, Continuation continuation)
{
  ex::start_detached(ex::then(events::when_done(event), continuation));
}

__global__ void raise_flag(volatile int* flag)
{
  *flag = 1;
}

std::atomic<bench::clock::time_point> continued;

void note_time() noexcept
{
  continued = bench::clock::now();
}

// From the last store of 100 us of work, which this thread sees in pinned memory, to the continuation. Each sample
// begins with every helper thread asleep.
void latencies(cuda::stream_ref stream)
{
  int* pinned = nullptr;
  bench::check(cudaMallocHost(&pinned, sizeof(int)));
  volatile int* const flag = pinned;
  const events::basic_event<> plain{stream};
  events::polled_event polled{stream};

  // clang-format off
  const std::vector<std::pair<std::string, std::function<void()>>> ways{
    {"when_done", [&] { plain.record(stream); continue_after(plain, [] { note_time(); }); }},
    {"when_done, polled_event", [&] { polled.record(stream); continue_after(polled, [] { note_time(); }); }},
    {"on_done", [&] { plain.record(stream); events::on_done(plain, [](const std::exception_ptr&) { note_time(); }); }},
    {"cudaLaunchHostFunc", [&] { bench::check(cudaLaunchHostFunc(stream.get(), [](void*) { note_time(); }, nullptr)); }},
  };
  // clang-format on
  std::vector<std::vector<double>> delays(ways.size());
  for (std::size_t turn = 0; turn < 300 * ways.size(); ++turn)
  {
    std::this_thread::sleep_for(1ms);
    *flag     = 0;
    continued = bench::clock::time_point{};
    bench::spin(stream.get(), 100);
    raise_flag<<<1, 1, 0, stream.get()>>>(flag);
    bench::check(cudaGetLastError());
    ways[turn % ways.size()].second();
    while (*flag == 0)
    {
    }
    const bench::clock::time_point finished = bench::clock::now();
    while (continued.load() == bench::clock::time_point{})
    {
    }
    delays[turn % ways.size()].push_back(std::chrono::duration<double, std::nano>{continued.load() - finished}.count());
    stream.sync();
  }

  std::vector<std::vector<std::string>> rows{{"after 100 us of work", "median", "90th percentile"}};
  for (std::size_t way = 0; way < ways.size(); ++way)
  {
    std::sort(delays[way].begin(), delays[way].end());
    const double median = bench::median(delays[way]);
    rows.push_back({ways[way].first,
                    bench::format_duration(median),
                    bench::format_duration(delays[way][delays[way].size() * 9 / 10])});
  }
  bench::print_table(rows);
  bench::check(cudaFreeHost(pinned));
}

// Nanoseconds a sender from signalling `first` until `count` have finished.
double drain(events::host_event& first, const std::atomic<int>& finished, int count)
{
  const bench::clock::time_point start = bench::clock::now();
  first.signal();
  while (finished < count)
  {
  }
  return bench::nanoseconds_since(start) / count;
}

// A held stream takes only about a thousand records, so neighbouring senders share an event. Each still queries it.
double on_a_stream(cuda::stream_ref stream, int count)
{
  constexpr int records = 250;
  events::host_event gate;
  std::atomic<int> finished{0};
  std::vector<events::basic_event<>> recorded;
  recorded.reserve(records);
  events::wait(stream, gate);
  for (int record = 0; record < records; ++record)
  {
    recorded.emplace_back(stream);
  }
  for (int sender = 0; sender < count; ++sender)
  {
    continue_after(recorded[sender * records / count], [&finished] { ++finished; });
  }
  return drain(gate, finished, count);
}

// The worst case for polling: only one at a time has finished, since each continuation signals the next event.
double one_by_one(int count)
{
  std::vector<events::host_event> chain(count + 1);
  std::atomic<int> finished{0};
  for (int sender = 0; sender < count; ++sender)
  {
    continue_after(chain[sender], [&finished, next = &chain[sender + 1]] {
      next->signal();
      ++finished;
    });
  }
  return drain(chain.front(), finished, count);
}

void scaling(cuda::stream_ref stream)
{
  std::vector<std::vector<std::string>> rows{{"pending senders", "each, on a stream", "each, one by one"}};
  for (const int count : {1250, 2500, 5000, 10'000})
  {
    std::vector<double> streamed;
    std::vector<double> chained;
    for (int round = 0; round < 9; ++round)
    {
      streamed.push_back(on_a_stream(stream, count));
      chained.push_back(one_by_one(count));
    }
    rows.push_back({std::to_string(count),
                    bench::format_duration(bench::median(streamed)),
                    bench::format_duration(bench::median(chained))});
  }
  bench::print_table(rows);
}
} // namespace

int main()
{
  return bench::run([] {
    const cuda::stream stream{cuda::device_ref{0}};
    latencies(stream);
    scaling(stream);
  });
}
