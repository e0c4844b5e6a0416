// An assertion for the run tests, which stay free of any test framework.

#pragma once

#include <cstdio>
#include <cstdlib>

inline void require(bool holds, const char* claim)
{
  if (!holds)
  {
    static_cast<void>(std::fprintf(stderr, "it is not true that %s\n", claim));
    std::_Exit(EXIT_FAILURE);
  }
}
