// The id by which stored results tell one process from another.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <cstdio>
#include <string>
#include <string_view>

#include <unistd.h>

CUDA_EVENTS_BEGIN_DETAIL

// Its header would give the user's code the thousands of macros of <elf.h>.
__attribute__((visibility("default"))) unsigned long auxiliary_value(unsigned long type) noexcept __asm__("getauxval");

// Sixteen hexadecimal digits. The first half comes from the random bytes that the kernel gives each program, so every
// copy of the library agrees on it. The C library uses those as secrets, hence only a short hash. A forked child
// inherits them, and differs by its process id.
inline std::string current_run_id()
{
  constexpr unsigned long at_random = 25;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const std::string_view bytes{reinterpret_cast<const char*>(auxiliary_value(at_random)), 16};
  const auto drawn = static_cast<unsigned>(std::hash<std::string_view>{}(bytes));
  char text[17];
  static_cast<void>(std::snprintf(text, sizeof text, "%08x%08x", drawn, static_cast<unsigned>(::getpid())));
  return text;
}

CUDA_EVENTS_END_DETAIL
