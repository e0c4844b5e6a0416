// One tracer for the whole process: plugins, forks, exit, adapters without a driver, and NVTX.
#include <support/tracing.h>

#include <cuda_events/host_event.h>
#include <cuda_events/nvtx.h>

#include <dlfcn.h>
#include <sys/wait.h>

#include <thread>

namespace
{
class library
{
public:
  explicit library(const char* name)
      : handle_(dlopen(test::beside_this_program(name).c_str(), RTLD_NOW | RTLD_LOCAL), dlclose)
  {
    INFO(name);
    REQUIRE(handle_ != nullptr);
  }

  template <class Result = int>
  Result call(const char* function) const
  {
    return reinterpret_cast<Result (*)()>(dlsym(handle_.get(), function))();
  }

private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

void wait_once()
{
  events::host_event done;
  done.signal();
  done.sync();
}

//! Makes traced calls without pause, until `stop`.
std::thread keep_tracing(const std::atomic<bool>& stop)
{
  return std::thread{[&] {
    while (!stop)
    {
      wait_once();
    }
  }};
}
} // namespace

TEST_CASE("A listener receives a plugin's calls, unless that was built without tracing", "[trace]")
{
  const events::recorder trace;
  library{"trace_quiet_plugin.so"}.call("plugin_wait");
  CHECK(trace.size() == 0);
  CHECK(library{"trace_plugin.so"}.call("plugin_listen") == 1);
  CHECK(trace.size() == 1);
}

TEST_CASE("The tracer survives the dlclose of the plugin that made it", "[trace]")
{
  if (!test::ran_in_child())
  {
    CHECK(library{"trace_plugin.so"}.call("plugin_listen") == 1);
    const events::recorder trace;
    wait_once();
    CHECK(trace.size() == 1);
  }
}

TEST_CASE("A child forked while another thread traces can trace, under its own thread id", "[trace]")
{
  if (test::ran_in_child())
  {
    return;
  }
  int thread = 0;
  const events::scoped_listener listener{[&](const events::wait_entry& wait) { thread = wait.thread; }};
  wait_once();
  std::atomic<bool> stop{false};
  std::thread busy = keep_tracing(stop);
  for (int round = 0; round < 20; ++round)
  {
    const pid_t child = fork();
    if (child == 0)
    {
      alarm(10);
      events::detail::active_sink()->waited({}); // A sanitizer's allocator may not be safe here.
      _exit(thread == getpid() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }
  stop = true;
  busy.join();
}

TEST_CASE("A process exits cleanly with a static recorder, while a thread still traces", "[trace]")
{
  if (test::child_number(5) >= 0)
  {
    static const std::atomic<bool> never{false};
    static const events::recorder trace{{100}};
    keep_tracing(never).detach();
    CHECK(test::eventually([] { return trace.size() == 100; }));
  }
}

TEST_CASE("An adapter traces its own queues and devices without loading the driver", "[trace][no-sanitizer-driver]")
{
  if (test::ran_in_child())
  {
    return;
  }
  const events::recorder trace{{100, true}};
  events::detail::tracer& tracer = *events::detail::active_tracer();
  const std::array<char, 2> objects{};
  const void* const event = objects.data();
  const events::detail::trace_place queue{nullptr, &objects[1], 1 << 24};
  tracer.recorded_at(event, queue, "filled");
  events::detail::wait_note note;
  note.record_id = tracer.latest_record(event);
  tracer.waited_at(note, queue);
  tracer.created(queue.queue);
  tracer.recorded_at(event, queue, {});
  wait_once();

  const auto records = test::entries_of<events::record_entry>(trace);
  REQUIRE(records.size() == 2);
  CHECK(records[0] == events::record_entry{1 << 24, nullptr, records[0].stream_id, note.record_id, "filled"});
  CHECK(records[1].stream_id != records[0].stream_id);
  const auto waits = test::entries_of<events::wait_entry>(trace);
  CHECK(waits.at(0) == events::wait_entry{1 << 24, nullptr, records[0].stream_id, note.record_id});
  CHECK((!waits.at(0).on_host() && waits.at(1).on_host() && waits.at(1).host_signalled));
  CHECK(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) == nullptr);
}

TEST_CASE("The NVTX listener marks each entry in its domain", "[trace]")
{
#if CUDA_EVENTS_HAS_NVTX
  if (!test::ran_in_child({"NVTX_INJECTION64_PATH=" + test::beside_this_program("trace_nvtx_tool.so")}))
  {
    const events::nvtx_listener listener;
    wait_once();
    CHECK_THAT(library{"trace_nvtx_tool.so"}.call<const char*>("latest_mark"),
               Catch::Matchers::StartsWith("cuda-events/2/host waits for a host event"));
  }
#else
  SKIP("this toolkit has no NVTX headers");
#endif
}
