// What the Kokkos adapter costs beside the raw calls, and what events save over fences.

#include <cuda_events/kokkos.h>

#include "harness.h"
#include "spin.cuh"

namespace kokkos = cuda_events::kokkos;

using gpu = Kokkos::Cuda;

// "Raw" asks the instance for its stream, as the adapter must; that call of Kokkos's sets the device each time.
void host_costs(const gpu& a, const gpu& b)
{
  cudaEvent_t raw = nullptr;
  bench::check(cudaEventCreateWithFlags(&raw, cudaEventDisableTiming));
  cudaStream_t stream_a = a.cuda_stream();
  cudaStream_t stream_b = b.cuda_stream();
  const kokkos::Event event{"timed", a};

  std::vector<std::vector<std::string>> rows{{"", "raw, stream at hand", "raw", "adapter", "ratio"}};
  const auto add_row = [&](const char* name, auto with_stream, auto plain, auto adapter) {
    const auto times = bench::interleave({bench::repeat(with_stream), bench::repeat(plain), bench::repeat(adapter)},
                                         [] { Kokkos::fence(); });
    rows.push_back({name,
                    bench::format_duration(times[0]),
                    bench::format_duration(times[1]),
                    bench::format_duration(times[2]),
                    bench::times(times[2] / times[1])});
  };
  // clang-format off
  add_row("record",
          [&] { bench::check(cudaEventRecord(raw, stream_a)); },
          [&] { bench::check(cudaEventRecord(raw, a.cuda_stream())); },
          [&] { event.record(a); });
  add_row("wait",
          [&] { bench::check(cudaStreamWaitEvent(stream_b, raw)); },
          [&] { bench::check(cudaStreamWaitEvent(b.cuda_stream(), raw)); },
          [&] { kokkos::wait(b, event); });
  // clang-format on
  bench::print_table(rows);
  bench::check(cudaEventDestroy(raw));
}

constexpr int chunks = 64;

// A fills each chunk, and B then works on it. `order` makes B wait for what A holds.
void run_pipeline(const gpu& a,
                  const gpu& b,
                  const Kokkos::View<double*, gpu>& values,
                  const std::function<void()>& order)
{
  const auto size = static_cast<int>(values.size()) / chunks;
  for (int begin = 0; begin < chunks * size; begin += size)
  {
    Kokkos::parallel_for(Kokkos::RangePolicy<gpu>(a, begin, begin + size), KOKKOS_LAMBDA(int i) { values(i) = i; });
    order();
    Kokkos::parallel_for(
      Kokkos::RangePolicy<gpu>(b, begin, begin + size), KOKKOS_LAMBDA(int i) { values(i) *= values(i); });
  }
  b.fence();
}

void pipelines(const gpu& a, const gpu& b)
{
  std::vector<std::vector<std::string>> rows{{"doubles in a chunk", "a chunk with fences", "with events", "speed-up"}};
  for (const int size : {1 << 12, 1 << 16, 1 << 20})
  {
    const Kokkos::View<double*, gpu> values{"values", static_cast<std::size_t>(size) * chunks};
    const kokkos::Event<gpu> filled{"filled"};
    const auto with_fences = [&] { run_pipeline(a, b, values, [&] { a.fence(); }); };
    const auto with_events = [&] {
      run_pipeline(a, b, values, [&] {
        filled.record(a);
        kokkos::wait(b, filled);
      });
    };
    const auto settle = [] { Kokkos::fence(); };
    const auto times  = bench::interleave({bench::repeat(with_fences), bench::repeat(with_events)}, settle, 1, 101);
    rows.push_back({std::to_string(size),
                    bench::format_duration(times[0] / chunks),
                    bench::format_duration(times[1] / chunks),
                    bench::times(times[0] / times[1])});
  }
  bench::print_table(rows);
}

int main()
{
  return bench::run([] {
    const Kokkos::ScopeGuard running;
    const auto instances = Kokkos::Experimental::partition_space(gpu{}, 1, 1);
    host_costs(instances[0], instances[1]);
    pipelines(instances[0], instances[1]);
  });
}
