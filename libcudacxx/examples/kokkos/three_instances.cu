// Three Kokkos instances and a host thread, joined by events and senders. Nobody fences,
// and no thread blocks but main.

#include <cuda_events/kokkos.h>
#include <cuda_events/sender.h>

#include "instances.h"

#include <stdexcept>
#include <thread>

#if CUDA_EVENTS_USE_STDEXEC
namespace ex = stdexec;
#else
namespace ex = cuda::experimental::execution;
#endif
namespace events = cuda_events;
namespace kokkos = cuda_events::kokkos;

using exec_space = Kokkos::DefaultExecutionSpace;
using number     = Kokkos::View<int, exec_space>;
#ifdef KOKKOS_ENABLE_CUDA
using host_number =
  Kokkos::View<int, number::array_layout, Kokkos::CudaHostPinnedSpace>; // Or the copy
                                                                        // would block.
#else
using host_number = Kokkos::View<int, number::array_layout, Kokkos::HostSpace>;
#endif

void append_digit(const exec_space& exec, const number& value, int digit)
{
  Kokkos::parallel_for(
    Kokkos::RangePolicy<exec_space>(exec, 0, 1),
    KOKKOS_LAMBDA(int) { value() = value() * 10 + digit; });
}

// Gives 123, or -1 if the middle stage throws.
int run_pipeline(ex::run_loop& loop, bool fail_in_the_middle)
{
  const auto a = new_instance<exec_space>();
  const auto b = new_instance<exec_space>();
  const auto c = new_instance<exec_space>();
  const number value{"value"};
  const host_number result{"result"};
  Kokkos::fence();

  // [pipeline]
  append_digit(a, value, 1);
  const kokkos::Event a_done{"A", a};

  const auto launch_b_and_c = [&] { // On the loop's thread, once A has finished.
    if (fail_in_the_middle)
    {
      throw std::runtime_error{"the middle stage failed"};
    }
    append_digit(b, value, 2);
    kokkos::wait(c, kokkos::Event{"B", b}); // C waits for B; on a GPU the host does not.
    append_digit(c, value, 3);
    Kokkos::deep_copy(c, result, value);
    return events::when_done(kokkos::Event{"C", c});
  };
  const auto read_result = [&] {
    return result();
  };
  const auto give_up = [](const auto& /*error*/) noexcept {
    return -1;
  };

  auto pipeline        = events::when_done(a_done) //
                       | ex::continues_on(loop.get_scheduler()) //
                       | ex::let_value(launch_b_and_c) //
                       | ex::then(read_result) //
                       | ex::upon_error(give_up);
  const auto [outcome] = *ex::sync_wait(std::move(pipeline));
  // [/pipeline]
  return outcome;
}

int main(int argc, char** argv)
{
  if (lacks_needed_gpu())
  {
    return 77;
  }
  const Kokkos::ScopeGuard running{argc, argv};
  ex::run_loop loop;
  std::thread worker{[&loop] {
    loop.run();
  }};
  const int finished = run_pipeline(loop, false);
  const int failed   = run_pipeline(loop, true);
  loop.finish();
  worker.join();

  std::cout << "A, B and C gave " << finished
            << "; with an exception in the middle, upon_error gave " << failed << '\n';
  return finished == 123 && failed == -1 ? 0 : 1;
}
