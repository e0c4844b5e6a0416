// Plugins that each have a copy of the library, and come and go.
#include <support/support.h>

#include <sstream>

namespace
{
//! Runs a script of helper_plugin_host, in which A and B stand for two plugins of that visibility.
void check_script(const std::string& visibility, const std::string& script)
{
  std::vector<std::string> command{test::beside_this_program("helper_plugin_host")};
  std::istringstream words{script};
  for (std::string word; words >> word;)
  {
    const char* const copy = word == "A" ? "_a.so" : word == "B" ? "_b.so" : nullptr;
    command.push_back(copy != nullptr ? test::beside_this_program("plugin_" + visibility + copy) : word);
  }
  // A child does not have its parent's threads, which the sanitizers would miss.
  const test::outcome result =
    test::run(command, {"TSAN_OPTIONS=die_after_fork=0:atexit_sleep_ms=0", "ASAN_OPTIONS=detect_leaks=0"});
  CAPTURE(visibility, script, result.output);
  CHECK(result.status == 0);
}

void check_script(const std::string& script)
{
  check_script("default", script);
  check_script("hidden", script);
}
} // namespace

TEST_CASE("A callback runs after the plugin that started the polling thread is unloaded", "[plugins][on_done]")
{
  check_script("load A load B call B arm call B fire call A arm unload B call A fire");
}

TEST_CASE("A plugin may cancel a callback and be unloaded at once", "[plugins][on_done]")
{
  check_script("load A load B call A arm call B arm_and_cancel unload B call A fire");
}

TEST_CASE("A plugin's first on_done takes the loader's lock only outside a listener", "[plugins][on_done]")
{
  check_script("load A load B call A make_the_tracer call B arm_in_a_listener unload B call B fire");
}

TEST_CASE("A child can use callbacks after the plugin that first did is unloaded", "[plugins][on_done]")
{
  check_script("load A load B call B arm call B fire call A arm call A fire unload B fork call A arm call A fire");
}

TEST_CASE("A child exits cleanly with a host_event that another plugin made a stream wait for", "[plugins]")
{
  test::needs_driver();
  check_script("load A load B call A lend_event call B hold_a_stream fork");
  check_script("load A load B call A lend_event call B hold_a_stream unload B fork");
}

TEST_CASE("A child exits cleanly with a host_event that a thread of its parent waits for", "[plugins]")
{
  check_script("hidden", "load A call A block_a_thread fork");
}

TEST_CASE("A fork is noticed after the plugin that started the driver is unloaded", "[plugins]")
{
  test::needs_driver();
  check_script("load A load B call B start_the_driver call A start_the_driver unload B fork call A knows_of_the_fork");
}

TEST_CASE("A plugin that uses only events, pools, graphs and a stopwatch is really unloaded", "[plugins]")
{
  test::needs_driver();
  const std::string round = "load A call A join_own_streams unload A gone A ";
  check_script("hidden", round + round + "fork");
}
