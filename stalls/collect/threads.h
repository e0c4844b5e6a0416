// What the collector's parts need of threads.

#pragma once

#include "../model/records.h"

#include <csignal>
#include <ctime>
#include <memory>
#include <thread>
#include <utility>

namespace stalls
{

// It is negative if the clock's thread has ended.
inline nanoseconds read_clock(clockid_t clock)
{
  timespec time{};
  return clock_gettime(clock, &time) == 0 ? (time.tv_sec * 1'000'000'000) + time.tv_nsec : -1;
}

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

} // namespace stalls
