// A view that a plugin has handed out, after the plugin is gone.
#include <support/library.h>

#include <dlfcn.h>

#include <string>

TEST_CASE_METHOD(test::fixture, "A device's name outlives the plugin that asked for it", "[core][process]")
{
  test::needs_our_core();
  if (test::ran_in_child())
  {
    return;
  }
  const std::string path = test::beside_this_program("device_views_plugin.so");
  void* const plugin     = dlopen(path.c_str(), RTLD_NOW);
  REQUIRE(plugin != nullptr);
  const auto ask = reinterpret_cast<const char* (*)()>(dlsym(plugin, "first_device_name"));
  REQUIRE(ask != nullptr);
  static const char* const volatile name = ask(); // The last pointer to it, which a leak checker must find.
  REQUIRE(dlclose(plugin) == 0);
  REQUIRE(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr);
  CHECK(std::string{name} == std::string{test::device.name()});
}
