// Reads the system's clocks, and those of threads.

#pragma once

#include "../model/records.h"

#include <ctime>

namespace stalls
{

// It is negative if the clock's thread has ended.
inline nanoseconds read_clock(clockid_t clock)
{
  timespec time{};
  return clock_gettime(clock, &time) == 0 ? (time.tv_sec * 1'000'000'000) + time.tv_nsec : -1;
}

} // namespace stalls
