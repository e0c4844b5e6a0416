// A process's first call, a driver that is missing or unfit, several devices, a reset, and exit.
#include <support/event_kinds.h>

#include <cuda/devices>
#include <cuda_events/host_event.h>

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

namespace
{
std::string false_driver(const std::string& name)
{
  return test::driver_folder(test::beside_this_program("../sim/" + name));
}

void check_nothing_starts(int status, const char* cause)
{
  CHECK_FAILS(events::basic_event<>{test::device}, status, cause);
  CHECK_FAILS(events::polled_event{test::device}, status, cause);
  CHECK_FAILS(events::event_pool{}.record(cudaStreamLegacy), status, cause);
  events::host_event go;
  CHECK_FAILS(events::wait(cudaStreamLegacy, go), status, cause);
  go.signal();
  go.sync();
#if CUDA_EVENTS_OWN_CORE
  CHECK_FAILS(cuda::devices.size(), status, cause);
  CHECK_FAILS(cuda::stream{test::device}, status, cause);
  CHECK_FAILS(cuda::event{cuda::stream_ref{}}, status, cause);
  CHECK_FAILS(cuda::stream_ref{}.sync(), status, cause);
#endif
}

void check_clean_exit(const test::outcome& ended)
{
  INFO(ended.output);
  CHECK(ended.status == 0);
}
} // namespace

TEST_CASE("The core works on each default stream as the first CUDA call, and on a new thread", "[core][process]")
{
  test::needs_our_core();
  const std::array<cudaStream_t, 3> streams{nullptr, cudaStreamLegacy, cudaStreamPerThread};
  const int child = test::child_number(streams.size());
  if (child < 0)
  {
    return;
  }
  const auto use = [stream = cuda::stream_ref{streams.at(child)}] {
    const cuda::timed_event start{stream};
    stream.wait(start);
    stream.wait(stream);
    CHECK((stream.record_timed_event() - start).count() >= 0);
    stream.sync();
    CHECK(stream.is_done());
    CHECK(stream.device() == 0);
    CHECK(stream.priority() == 0);
    CHECK(stream.id() == stream.id());
    CHECK(test::current_context() == nullptr);
  };
  try
  {
    use();
  }
  catch (const cuda::cuda_error&)
  {
    test::needs_driver(); // Not before: it would be the first call.
    throw;
  }
  test::on_new_thread(use);
}

TEST_CASE("Without a driver the error says so", "[process][no-sanitizer-driver]")
{
  if (!test::ran_in_child({false_driver("unloadable")}))
  {
    check_nothing_starts(cudaErrorInsufficientDriver, "no NVIDIA driver");
  }
}

TEST_CASE("With a driver from before CUDA 12 the error says so", "[process][no-sanitizer-driver]")
{
  if (!test::ran_in_child({false_driver("old")}))
  {
    check_nothing_starts(cudaErrorCallRequiresNewerDriver, "12.0 or later");
  }
}

TEST_CASE("With the stub driver the error says so", "[process][no-sanitizer-driver]")
{
  if (!test::ran_in_child({test::driver_folder(), "SIMULATED_DRIVER_STUB=1"}))
  {
    check_nothing_starts(cudaErrorStubLibrary, "stub");
  }
}

TEST_CASE("Without a device the error says so", "[process][no-sanitizer-driver]")
{
  test::environment hidden{"CUDA_VISIBLE_DEVICES=", "SIMULATED_DRIVER_DEVICES=0"};
  if (dlopen("libcuda.so.1", RTLD_NOW) == nullptr)
  {
    hidden.push_back(test::driver_folder());
  }
  if (!test::ran_in_child(hidden))
  {
    check_nothing_starts(cudaErrorNoDevice, "no CUDA device");
  }
}

TEST_CASE("A symbol that the driver lacks is named, and spoils nothing else", "[process][no-sanitizer-driver]")
{
  if (!test::ran_in_child({test::driver_folder(), "SIMULATED_DRIVER_LACKS=cuEventQuery"}))
  {
    const events::basic_event<> event{cuda::stream_ref{cudaStreamPerThread}};
    CHECK_FAILS(event.is_done(), cudaErrorCallRequiresNewerDriver, "cuEventQuery");
    CHECK_FAILS(event.is_done(), cudaErrorCallRequiresNewerDriver, "lacks this symbol");
    CHECK_NOTHROW(event.sync());
  }
}

TEST_CASE_METHOD(test::fixture, "Using device 1 starts no context on device 0", "[process]")
{
  test::needs_two_devices();
  if (test::ran_in_child())
  {
    return;
  }
  const cuda::device_ref second{1};
  const cuda::stream stream{second};
  CHECK(stream.device() == second);
  CHECK(cuda::devices.size() >= 2);
  CHECK(cuda::event{second}.is_done());
  cuda::timed_event{stream}.sync();
  for (const auto& kind : test::event_kinds)
  {
    const auto event = kind.recorded_on(stream);
    event->make_wait(stream);
    CHECK(event->sync_for(5s));
  }
  events::wait(stream, events::host_event{});
  CHECK_FALSE(events::is_implicitly_synchronized(cudaStreamLegacy, stream));
  stream.sync();
  CHECK(test::current_context() == nullptr);
  CHECK_FALSE(test::primary_context_is_active(0));
}

TEST_CASE_METHOD(test::context_fixture, "Using device 1 leaves device 0 current", "[process]")
{
  test::needs_two_devices();
  const cuda::stream stream{cuda::device_ref{1}};
  const cuda::event event{cuda::device_ref{1}};
  event.record(stream);
  event.sync();
  CHECK(event.is_done());
  CHECK(test::context_of(stream.get()) == test::primary_context(1));
  CHECK(test::current_context() == test::primary_context(0));
}

TEST_CASE_METHOD(test::simulated_fixture, "Threads that start a device at once retain it once", "[core][process]")
{
  if (test::ran_in_child())
  {
    return;
  }
  CHECK(cuda::devices.size() == 2);
  CHECK_FALSE(test::primary_context_is_active(0));
  test::on_threads(8, [](int) {
    test::device.init();
    cuda::event{test::device}.sync();
  });
  CHECK(test::simulation().retains(0) == 1);
  CHECK(test::simulation().retains(1) == 0);
}

TEST_CASE("New events and streams work after a reset", "[core][process]")
{
  test::needs_our_core();
  test::needs_driver();
  const int child = test::child_number(2);
  if (child < 0)
  {
    return;
  }
  if (child == 1)
  {
    CU_CALL(cuCtxSetCurrent, test::primary_context()); // As the runtime leaves it.
  }
  auto* const before          = test::current_context();
  const auto on_null_stream   = [] { cuda::event{cuda::stream_ref{cudaStream_t{}}}.sync(); };
  const auto on_new_stream    = [] { cuda::timed_event{cuda::stream{test::device}}.sync(); };
  const auto sync_null_stream = [] { cuda::stream_ref{cudaStream_t{}}.sync(); };
  on_new_stream();
  for (const auto use : {+on_null_stream, +on_new_stream, +sync_null_stream})
  {
    test::reset_device();
    CHECK_NOTHROW(use());
    CHECK(test::current_context() == before);
  }
}

TEST_CASE("Including the headers, a global pool and a host_event load no driver", "[process][no-sanitizer-driver]")
{
  check_clean_exit(test::run({test::beside_this_program("helper_no_driver")}));
}

TEST_CASE("Static and thread-local events and pools end cleanly, 50 times", "[process][no-sanitizer-pace]")
{
  test::needs_driver();
  for (int exit = 0; exit < 50; ++exit)
  {
    check_clean_exit(test::run({test::beside_this_program("helper_statics")}));
  }
}

TEST_CASE("A forked child that inherits events and pools exits cleanly", "[process]")
{
  test::needs_driver();
  check_clean_exit(test::run({test::beside_this_program("helper_statics"), "fork"}));
}

// If it did, the parent's next write would go to a copy of the page, which the GPU does not see.
TEST_CASE_METHOD(test::simulated_fixture, "A forked child does not share the pinned pages of counters", "[process]")
{
  if (test::ran_in_child())
  {
    return;
  }
  const test::call_log log;
  const events::polled_event event{test::device};
  const std::vector<sim::call> pinned = log.calls("cuMemHostRegister");
  REQUIRE(pinned.size() == 1);
  const auto is_unmapped = [&] {
    unsigned char resident = 0;
    return mincore(reinterpret_cast<void*>(pinned[0].arguments[0]), 1, &resident) != 0 && errno == ENOMEM;
  };
  REQUIRE_FALSE(is_unmapped());
  const pid_t child = fork();
  if (child == 0)
  {
    _exit(is_unmapped() ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}
