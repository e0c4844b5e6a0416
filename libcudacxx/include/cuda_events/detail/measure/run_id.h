// The id by which stored results tell one process from another.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <cstdio>
#include <cstring>
#include <string>

#include <sys/auxv.h>
#include <unistd.h>

CUDA_EVENTS_BEGIN_DETAIL

// Sixteen hexadecimal digits. The random part is the one that the kernel gives each program, so every copy of the
// library agrees on it. A forked child inherits that, and differs by its process id.
inline std::string current_run_id()
{
  unsigned long long halves[2] = {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::memcpy(halves, reinterpret_cast<const void*>(::getauxval(AT_RANDOM)), sizeof halves);
  const unsigned long long drawn              = halves[0] ^ halves[1]; // The C library uses each half as a secret.
  constexpr unsigned long long odd_multiplier = 0x9E3779B97F4A7C15ULL;
  char text[17];
  static_cast<void>(
    std::snprintf(text, sizeof text, "%016llx", drawn + (odd_multiplier * static_cast<unsigned>(::getpid()))));
  return text;
}

CUDA_EVENTS_END_DETAIL
