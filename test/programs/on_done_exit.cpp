// Ends, in the way that its argument names, while on_done is in use.

#include <cuda_events/basic_event.h>
#include <cuda_events/host_event.h>
#include <cuda_events/on_done.h>

#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <iostream>
#include <string_view>

namespace
{
namespace events = cuda_events;

events::host_event never_signalled;

void must_not_run(const std::exception_ptr& /*error*/)
{
  std::_Exit(3);
}

events::host_event signalled()
{
  events::host_event event;
  event.signal();
  return event;
}

void round_trip()
{
  const auto called = std::make_shared<std::promise<void>>();
  events::on_done(signalled(), [called](const std::exception_ptr& /*error*/) { called->set_value(); });
  called->get_future().wait();
}

void rearm(const std::exception_ptr& /*error*/)
{
  events::on_done(signalled(), rearm);
}

int fork_children()
{
  for (int child = 0; child < 20; ++child)
  {
    round_trip(); // So that the thread is spinning, and often in the middle of a query.
    const pid_t id = fork();
    if (id == 0)
    {
      alarm(10);
      if (child % 2 == 0)
      {
        round_trip();
      }
      return 0;
    }
    int status = -1;
    if (waitpid(id, &status, 0) != id || status != 0)
    {
      return 1;
    }
  }
  return 0;
}
} // namespace

int main(int argc, char** argv)
{
  const std::string_view how = argc > 1 ? argv[1] : "";
  if (how == "late" && std::atexit(round_trip) != 0)
  {
    return 1;
  }
  if (how == "gpu")
  {
    events::on_done(events::basic_event<>{cuda::stream_ref{cudaStreamLegacy}}, rearm);
  }
  events::on_done(never_signalled, must_not_run);
  round_trip();
  if (how == "fork")
  {
    return fork_children();
  }
  if (how == "inside" || how == "throw")
  {
    events::on_done(signalled(), [how](const std::exception_ptr& /*error*/) {
      if (how == "throw")
      {
        throw std::runtime_error{"the callback's own error"};
      }
      std::exit(0);
    });
    pause();
  }
  return 0;
}
