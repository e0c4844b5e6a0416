// Starts a collector's own thread.

#pragma once

#include <csignal>
#include <memory>
#include <thread>
#include <utility>

namespace common
{

// The new thread takes none of the program's signals.
template <class Body>
void start_thread(Body body)
{
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore{
    &before, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); }};
  std::thread{std::move(body)}.detach();
}

} // namespace common
