// The calling thread's Python frames, read without the GIL: a callback that waited for it could deadlock.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace races
{

// Valid only while the thread stays in the call that it is in.
struct python_frame
{
  const void* code;
  const void* file;
  const void* function;
  std::intptr_t instruction;
};

struct source_line
{
  std::string file;
  std::string function;
  int line;
};

// Looks for CPython 3.10 to 3.14 in this process. Without one, stacks are empty.
void find_python();

// Innermost first.
std::vector<python_frame> python_stack();
source_line source_of(const python_frame& frame);

} // namespace races
