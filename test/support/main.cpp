// The entry point of every suite.
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>

namespace
{
//! Turns a hang into an abort, for which Catch2 names the test.
struct hang_guard : Catch::EventListenerBase
{
  using EventListenerBase::EventListenerBase;

  static void give_up(int /*signal*/)
  {
    constexpr std::string_view text     = "the test case hangs\n";
    [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
    std::abort();
  }

  void testCaseStarting(const Catch::TestCaseInfo& /*test*/) override
  {
    static_cast<void>(std::signal(SIGALRM, give_up));
    alarm(90);
  }
};
} // namespace

CATCH_REGISTER_LISTENER(hang_guard)

int main(int argc, char** argv)
{
  // Streams share hardware queues, eight by default, and a gate holds up all the streams of its queue.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  return Catch::Session().run(argc, argv);
}
