// What only Kokkos::Cuda can show, since its instances run beside the host.
//
// Mark each guard [[maybe_unused]]: with the pragmas of both Kokkos and Catch2, nvcc 13.0 hangs on a variable that is
// never named again.

#include "kokkos_fixture.h"

#include <thread>

namespace
{
using gpu = Kokkos::Cuda;

static_assert(kokkos::has_exec_wait_event_v<gpu>);
static_assert(!kokkos::has_exec_wait_event_v<gpu, Kokkos::DefaultHostExecutionSpace>);

struct gpu_instances : test::kokkos_fixture
{
  const gpu first            = new_instance<gpu>();
  const gpu second           = new_instance<gpu>();
  cudaStream_t first_stream  = first.cuda_stream();
  cudaStream_t second_stream = second.cuda_stream();
};
} // namespace

TEST_CASE_METHOD(gpu_instances,
                 "An instance waits for another's event without the host, and not for later work",
                 "[kokkos]")
{
  test::gate earlier_work{first_stream};
  const kokkos::Event event{"first", first};
  [[maybe_unused]] test::gate later_work{first_stream};
  kokkos::wait(second, event);
  CHECK_FALSE(event.is_complete());
  const gpu by_default;
  CHECK(test::finishes(by_default.cuda_stream()));
  CHECK(test::waits_for(earlier_work, second_stream));
  event.fence();
  CHECK(test::is_held(first_stream));
}

TEST_CASE_METHOD(gpu_instances, "A host instance waits for a GPU event by blocking", "[kokkos]")
{
  test::gate gate{first_stream};
  const kokkos::Event event{"first", first};
  gate.open_soon();
  kokkos::wait(Kokkos::DefaultHostExecutionSpace{}, event);
  CHECK(gate.is_open());
}

TEST_CASE_METHOD(gpu_instances, "The native event is made at the first record, with timing off", "[kokkos]")
{
  const kokkos::Event<gpu> event;
  CHECK(event.cuda_event() == nullptr);
  event.record(first);
  cudaEvent_t handle = event.cuda_event();
  event.record(second);
  event.fence();
  CHECK(event.cuda_event() == handle);
  float milliseconds = 0;
  CHECK(CU_TRY(cuEventElapsedTime, &milliseconds, handle, handle) == CUDA_ERROR_INVALID_HANDLE);
}

TEST_CASE_METHOD(gpu_instances, "Records and waits leave the caller's context alone, also when traced", "[kokkos]")
{
  [[maybe_unused]] const events::recorder trace;
  const auto use_event = [&] {
    const CUcontext before = test::current_context();
    const kokkos::Event event{"elsewhere", first};
    kokkos::wait(second, event);
    event.fence();
    CHECK(test::current_context() == before);
  };
  test::on_new_thread(use_event);
  [[maybe_unused]] const test::context_scope scope{test::other_context()};
  use_event();
}

TEST_CASE_METHOD(gpu_instances, "One event follows its records from device to device", "[kokkos]")
{
  test::needs_two_devices();
  const cuda::stream stream{cuda::device_ref{1}};
  const gpu far{stream.get()};
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  const kokkos::Event event{"travelling", first};
  test::gate gate{stream.get()};
  event.record(far);
  kokkos::wait(second, event);
  int current = -1;
  CHECK((cudaGetDevice(&current) == cudaSuccess && current == 0));
  CHECK(test::waits_for(gate, second_stream));
}

// The host's spaces finish a kernel before its launch returns, so only a GPU can show the flag while it is pending.
TEST_CASE_METHOD(gpu_instances, "The portable flag follows the latest record, in any order of finishing", "[kokkos]")
{
  events::detail::kokkos_flag_state<gpu> flag;
  flag.record_on(first); // Loads the kernel, which cannot be done behind a gate.
  flag.sync();
  test::gate first_gate{first_stream};
  test::gate second_gate{second_stream};
  flag.record_on(first);
  flag.record_on(second);
  CHECK_FALSE(flag.is_done());
  SECTION("the earlier record finishes first")
  {
    CHECK(test::waits_for(first_gate, first_stream));
    CHECK_FALSE(flag.is_done());
  }
  SECTION("the later record finishes first") {}
  second_gate.open_soon();
  flag.sync();
  CHECK(second_gate.is_open());
  first_gate.open();
  first.fence();
  CHECK(flag.is_done());
}

TEST_CASE("Flags are allocated outside their lock, so a tool that hears of it may take one", "[kokkos]")
{
  test::needs_gpu();
  if (test::ran_in_child())
  {
    return;
  }
  [[maybe_unused]] const test::kokkos_fixture running;
  static events::detail::flag_ticket inner;
  using counters = events::detail::flag_counters<gpu>;
  Kokkos::Tools::Experimental::set_allocate_data_callback(
    [](Kokkos::Tools::SpaceHandle, const char*, const void*, std::uint64_t) {
      Kokkos::Tools::Experimental::set_allocate_data_callback(nullptr);
      inner = counters::instance().take();
    });
  const events::detail::flag_ticket outer = counters::instance().take();
  CHECK((inner.counter != nullptr && inner.counter != outer.counter));
}

TEST_CASE_METHOD(gpu_instances, "A fence's entry lasts until the instance has finished", "[kokkos]")
{
  [[maybe_unused]] const kokkos::fence_tracing scope;
  const events::recorder trace;
  test::gate gate{first_stream};
  events::host_time opened;
  std::thread opener{[&] {
    std::this_thread::sleep_for(20ms);
    opened = events::host_time::clock::now();
    gate.open();
  }};
  first.fence("held");
  opener.join();
  const auto waits = test::entries_of<events::wait_entry>(trace);
  REQUIRE(waits == std::vector{kokkos::fence_entry(first, "held")});
  CHECK(waits[0].end >= opened);
}

TEST_CASE("A kernel's fault reaches fence and on_done", "[kokkos][no-sanitizer-fault]")
{
  test::needs_gpu();
  if (test::ran_in_child())
  {
    return;
  }
  Kokkos::initialize(); // Never finalized: after the fault, Kokkos would abort.
  static_cast<void>(new gpu); // Newer Kokkos would otherwise free its default instance at exit, and abort there.
  const gpu& exec = *new gpu{new_instance<gpu>()};
  test::load_kernels(exec.cuda_stream());
  test::gate gate{exec.cuda_stream()};
  test::trap(exec.cuda_stream());
  const kokkos::Event event{"doomed", exec};
  std::promise<std::exception_ptr> promise;
  auto error = promise.get_future();
  events::on_done(
    event, [promise = std::move(promise)](std::exception_ptr thrown) mutable { promise.set_value(std::move(thrown)); });
  gate.open();
  CHECK(error.get() != nullptr);
  CHECK_FAILS(event.fence(), test::any_status, "earlier GPU work failed");
}
