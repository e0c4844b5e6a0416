// What tracing costs a call, and how writing and checking grow with the trace.

#include <cuda_events/basic_event.h>
#include <cuda_events/sync.h>
#include <cuda_events/trace.h>

#include "calls.h"

namespace
{
namespace events = cuda_events;
using bench::fixed;
using table = std::vector<std::vector<std::string>>;

// A listener receives every call of the process, so it cannot take turns batch by batch: runs with and without it
// alternate. Each is long enough that a recorder pays for fresh memory.
template <class Listen>
double added_by(Listen listen, const bench::batch& call, const std::function<void()>& settle)
{
  std::vector<double> added;
  for (int round = 0; round < 9; ++round)
  {
    const double without = bench::interleave({call}, settle, 200, 101)[0];
    const auto listening = listen();
    added.push_back(bench::interleave({call}, settle, 200, 101)[0] - without);
  }
  return bench::median(added);
}

void cost_of_calls()
{
  const cuda::stream stream{cuda::device_ref{0}};
  const cuda::stream other{cuda::device_ref{0}};
  const events::basic_event<> to_record{stream};
  const events::basic_event<> finished{stream};
  events::event_pool pool;
  const call_operands with{stream.get(), other.get(), to_record.get(), finished.get(), &pool};
  const auto settle = [&] {
    stream.sync();
    other.sync();
  };
  const auto listener = [] { return events::scoped_listener{[](const events::trace_entry&) {}}; };
  const auto recorder = [] { return events::recorder{}; };

  const std::vector<named_call> traced   = traced_calls(with);
  const std::vector<named_call> untraced = untraced_calls(with);
  table rows{{"ns a call", "tracing disabled", "no listener adds", "a listener adds", "a recorder adds"}};
  for (std::size_t index = 0; index < traced.size(); ++index)
  {
    const bench::batch& call        = traced[index].run;
    const std::vector<double> quiet = bench::interleave({untraced[index].run, call}, settle, 200, 2001);
    const double recorded           = added_by(recorder, call, settle);
    rows.push_back({traced[index].name,
                    fixed(quiet[0], 1),
                    fixed(quiet[1] - quiet[0], 1),
                    fixed(added_by(listener, call, settle), 0),
                    fixed(recorded, 0)});
  }
  bench::print_table(rows);
}

// Four streams in a ring, each waiting for the one before, and the host now and then.
std::vector<events::trace_entry> ring_trace(std::size_t size)
{
  const events::recorder trace{{size}};
  std::vector<cuda::stream> ring;
  while (ring.size() < 4)
  {
    ring.emplace_back(cuda::device_ref{0});
  }
  events::event_pool pool;
  for (std::size_t step = 0; trace.dropped() == 0; ++step)
  {
    const auto lease = pool.record(ring[step % 4], "stage " + std::to_string(step % 16));
    events::wait(ring[(step + 1) % 4], lease);
    if (step % 64 == 0)
    {
      lease.sync();
    }
  }
  return trace.entries();
}

void growth()
{
  using entries       = std::vector<events::trace_entry>;
  const entries large = ring_trace(1'000'000);
  const entries small(large.begin(), large.begin() + 100'000);
  std::ofstream out{"/dev/null"};
  table rows{{"ns an entry", "100,000", "1,000,000", "ratio"}};
  const auto add_row = [&](const char* name, const std::function<void(const entries&)>& work) {
    const auto over                 = [&](const entries& trace) { return bench::repeat([&] { work(trace); }); };
    const std::vector<double> times = bench::interleave({over(small), over(large)}, [] {}, 1, 3);
    const double each_small         = times[0] / static_cast<double>(small.size());
    const double each_large         = times[1] / static_cast<double>(large.size());
    rows.push_back({name, fixed(each_small, 0), fixed(each_large, 0), bench::times(each_large / each_small)});
  };
  add_row("write_chrome_trace", [&](const entries& trace) { events::write_chrome_trace(out, trace); });
  add_row("write_dot", [&](const entries& trace) { events::write_dot(out, trace); });
  add_row("check", [](const entries& trace) { bench::keep(events::check(trace).ok()); });
  bench::print_table(rows);
}
} // namespace

int main()
{
  return bench::run([] {
    cost_of_calls();
    growth();
  });
}
