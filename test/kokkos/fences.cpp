// Kokkos's fences in traces, beside other tools.

#include "kokkos_fixture.h"

#include <cuda_events/trace_print.h>

#include <optional>

namespace
{
namespace tools = Kokkos::Tools::Experimental;
using sequence  = std::vector<events::trace_entry>;

//! A tool that takes Kokkos's callbacks for a scope, and may pass fences on to the one that had them.
class logging_tool
{
public:
  explicit logging_tool(bool passes_on)
  {
    before_ = tools::get_callbacks();
    next_   = passes_on ? before_ : tools::EventSet{};
    log.clear();
    tools::set_begin_fence_callback([](const char* label, std::uint32_t device, std::uint64_t* handle) {
      log.append("(").append(label);
      next_.begin_fence != nullptr ? next_.begin_fence(label, device, handle) : static_cast<void>(*handle = 7);
    });
    tools::set_end_fence_callback([](std::uint64_t handle) {
      log += handle == 7 ? "7)" : ")";
      next_.end_fence != nullptr ? next_.end_fence(handle) : void();
    });
  }

  logging_tool(const logging_tool&)            = delete;
  logging_tool& operator=(const logging_tool&) = delete;

  ~logging_tool()
  {
    tools::set_callbacks(before_);
  }

  static inline std::string log;

private:
  static inline tools::EventSet before_;
  static inline tools::EventSet next_;
};
} // namespace

FOR_EACH_SPACE("A record and then a fence are one sequence, only inside a scope")
{
  const events::recorder trace;
  const kokkos::Event<TestType> event{"halo"};
  test::fence(this->first, "before");
  {
    [[maybe_unused]] const kokkos::fence_tracing scope;
    event.record(this->first);
    test::fence(this->second, "exchange");
  }
  test::fence(this->first, "after");

  const events::record_entry record = test::entries_of<events::record_entry>(trace).at(0);
  REQUIRE(trace.entries() == sequence{record, kokkos::fence_entry(this->second, "exchange")});
  const auto fence = test::entries_of<events::wait_entry>(trace).at(0);
  CHECK((events::is_fence(fence) && fence.on_host() && fence.completed));
  CHECK(events::fence_label(fence) == "exchange");
  CHECK(fence.device == test::device_id(this->second));
  CHECK((fence.thread == record.thread && record.time <= fence.time && fence.time <= fence.end));
  CHECK(fence != kokkos::fence_entry(this->second, "another"));
  CHECK((fence != kokkos::fence_entry(this->first, "exchange")) == kokkos::has_exec_wait_event_v<TestType>);
  CHECK_THAT(events::detail::describe(record), ContainsSubstring(std::string{"Kokkos "} + TestType::name()));
}

FOR_EACH_SPACE("A global fence gives one entry for each space")
{
#if KOKKOS_VERSION < 30500
  SKIP("this Kokkos reports no fences");
#else
  [[maybe_unused]] const kokkos::fence_tracing scope;
  const events::recorder trace;
  Kokkos::fence("everything");
  const auto waits = test::entries_of<events::wait_entry>(trace);
  CHECK(std::count(waits.begin(), waits.end(), kokkos::global_fence_entry<TestType>("everything")) == 1);
  CHECK(kokkos::global_fence_entry<TestType>("everything") != kokkos::fence_entry(TestType{}, "everything"));
#endif
}

TEST_CASE_METHOD(test::kokkos_fixture, "Overlapping scopes pass each fence on once, and restore the tool", "[kokkos]")
{
  [[maybe_unused]] const logging_tool tool{false};
  const tools::EventSet before = tools::get_callbacks();
  const events::recorder trace;
  std::optional<kokkos::fence_tracing> earlier{std::in_place};
  {
    [[maybe_unused]] const kokkos::fence_tracing later;
    test::fence(host{}, "a");
    earlier.reset();
    test::fence(host{}, "b");
  }
  CHECK(logging_tool::log == "(a7)(b7)");
  CHECK(trace.entries() == sequence{kokkos::fence_entry(host{}, "a"), kokkos::fence_entry(host{}, "b")});
  CHECK(tools::get_callbacks().begin_fence == before.begin_fence);
  CHECK(tools::get_callbacks().end_fence == before.end_fence);
}

TEST_CASE_METHOD(test::kokkos_fixture, "A tool that came during one scope outlasts it, and the next too", "[kokkos]")
{
  const bool passes_on = GENERATE(true, false);
  const int counted    = fences;
  const events::recorder trace;
  std::optional<kokkos::fence_tracing> scope{std::in_place};
  [[maybe_unused]] const logging_tool tool{passes_on};
  for (int round = 0; round < 20; ++round)
  {
    logging_tool::log.clear();
    scope.reset();
    test::fence(host{}, "out");
    scope.emplace();
    test::fence(host{}, "in");
    REQUIRE(logging_tool::log == (passes_on ? "(out)(in)" : "(out7)(in7)"));
  }
  scope.reset();
  CHECK(trace.entries() == sequence(20, kokkos::fence_entry(host{}, "in")));
  CHECK(fences - counted == (passes_on ? 40 : 0));
}

TEST_CASE_METHOD(test::kokkos_fixture, "Each thread's fences keep their own labels", "[kokkos]")
{
  [[maybe_unused]] const kokkos::fence_tracing scope;
  const events::recorder trace;
  test::on_threads(3, [](int /*thread*/) {
    for (int round = 0; round < 200; ++round)
    {
      test::report_fence(host{}, std::to_string(events::detail::current_thread_id()));
    }
  });
  const auto waits = test::entries_of<events::wait_entry>(trace);
  CHECK(std::count_if(
          waits.begin(),
          waits.end(),
          [](const events::wait_entry& wait) { return events::fence_label(wait) == std::to_string(wait.thread); })
        == 600);
}

TEST_CASE_METHOD(test::kokkos_fixture, "A listener may fence and record, which gives no entries", "[kokkos]")
{
  const host other = new_instance<host>();
  [[maybe_unused]] const kokkos::fence_tracing scope;
  const events::recorder trace;
  const events::scoped_listener listener{[&](const events::wait_entry& /*wait*/) {
    test::fence(other, "inner");
    kokkos::Event{"inner", other}.fence();
  }};
  test::fence(host{}, "outer");
  CHECK(trace.entries() == sequence{kokkos::fence_entry(host{}, "outer")});
  CHECK(listener.failures() == 0);
}

TEST_CASE("A scope needs an initialized Kokkos, and passes fences to the tool that it loaded", "[kokkos]")
{
#ifdef KOKKOS_ENABLE_CUDA
  test::needs_gpu();
#endif
  const std::string path = test::beside_this_program("kokkos_tool.so");
  if (test::ran_in_child({(KOKKOS_VERSION >= 30700 ? "KOKKOS_TOOLS_LIBS=" : "KOKKOS_PROFILE_LIBRARY=") + path}))
  {
    return;
  }
  CHECK_FAILS(kokkos::fence_tracing{}, cudaErrorInitializationError, "call Kokkos::initialize first");
  Kokkos::initialize();
  const auto tool_fences = reinterpret_cast<int (*)()>(dlsym(dlopen(path.c_str(), RTLD_NOW), "tool_fences"));
  const int before       = tool_fences();
  [[maybe_unused]] const kokkos::fence_tracing outlasts_kokkos;
  const events::recorder trace;
  test::fence(host{}, "seen by both");
  CHECK((tool_fences() == before + 1 && trace.size() == 1));
  Kokkos::finalize();
}
