// The id by which stored results tell one process from another.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <cstdio>
#include <random>
#include <string>

#include <unistd.h>

CUDA_EVENTS_BEGIN_DETAIL

// Sixteen hexadecimal digits. A forked child inherits the random part, and differs by its process id.
inline std::string current_run_id()
{
  static const unsigned long long drawn = [] {
    std::random_device source;
    return std::uniform_int_distribution<unsigned long long>{}(source);
  }();
  constexpr unsigned long long odd_multiplier = 0x9E3779B97F4A7C15ULL;
  char text[17];
  static_cast<void>(
    std::snprintf(text, sizeof text, "%016llx", drawn + (odd_multiplier * static_cast<unsigned>(::getpid()))));
  return text;
}

CUDA_EVENTS_END_DETAIL
