// The adapter's process-wide state: plugins with their own copy of it, and forks.

#include "kokkos_fixture.h"

#include <sys/wait.h>
#include <unistd.h>

#include <optional>
#include <thread>

namespace
{
void* open_plugin()
{
#ifndef HAS_KOKKOS_PLUGIN
  SKIP("a plugin needs a Kokkos without CUDA that is a shared library");
#endif
  void* const plugin = dlopen(test::beside_this_program("kokkos_plugin.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(plugin != nullptr);
  return plugin;
}

void call(void* plugin, const char* function)
{
  reinterpret_cast<void (*)()>(dlsym(plugin, function))();
}
} // namespace

TEST_CASE("Kokkos can be finalized after the dlclose of a plugin that traced an instance", "[kokkos]")
{
  if (test::ran_in_child())
  {
    return;
  }
  void* const plugin = open_plugin();
  [[maybe_unused]] const Kokkos::ScopeGuard running;
  const events::recorder trace;
  call(plugin, "plugin_record");
  CHECK((dlclose(plugin) == 0 && trace.size() == 2));
}

TEST_CASE("A plugin's scope and the program's may end in any order, and a fence gives one entry", "[kokkos]")
{
  const int variant = test::child_number(2);
  if (variant < 0)
  {
    return;
  }
  void* const plugin = open_plugin();
  [[maybe_unused]] const test::kokkos_fixture running;
  const int counted = test::kokkos_fixture::fences;
  const events::recorder trace;
  std::optional<kokkos::fence_tracing> scope;
  const auto toggle = [&](int whose) {
    if (whose == variant)
    {
      call(plugin, "plugin_toggle_scope");
    }
    else
    {
      scope ? scope.reset() : static_cast<void>(scope.emplace());
    }
  };
  for (const int whose : {0, 1, 0, 0, 1, 0}) // The first ends under the second, and then begins again above it.
  {
    toggle(whose);
    test::fence(host{}, "step");
  }
  CHECK(dlclose(plugin) == 0);
  test::fence(host{}, "unloaded");
  CHECK(trace.entries() == std::vector<events::trace_entry>(5, kokkos::fence_entry(host{}, "step")));
  CHECK(test::kokkos_fixture::fences - counted == 7);
}

TEST_CASE("A child forked while another thread takes flags can take one too", "[kokkos]")
{
  if (test::ran_in_child())
  {
    return;
  }
  const auto use_flag = [] {
    auto& counters = events::detail::flag_counters<host>::instance();
    counters.put_back(counters.take());
  };
  use_flag();
  std::atomic<bool> stop{false};
  std::thread other{[&] {
    while (!stop)
    {
      use_flag();
    }
  }};
  int failures = 0;
  for (int round = 0; round < 20 && failures == 0; ++round)
  {
    const pid_t child = fork();
    if (child == 0)
    {
      alarm(10);
      use_flag();
      _exit(0);
    }
    int status = -1;
    failures += waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
  }
  stop = true;
  other.join();
  CHECK(failures == 0);
}
