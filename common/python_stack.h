// The calling thread's Python frames, read without the GIL: a callback that waited for it could deadlock.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace common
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

struct python_layout;

// CPython 3.10 to 3.15, if this process has it. Without one, stacks are empty.
class python_interpreter
{
public:
  python_interpreter();

  [[nodiscard]] bool is_present() const
  {
    return offsets_ != nullptr;
  }

  // Whether the process runs a Python whose frames cannot be read.
  [[nodiscard]] bool is_unknown() const
  {
    return is_unknown_;
  }

  // Innermost first.
  [[nodiscard]] std::vector<python_frame> stack() const;
  // A hash of those frames, which is 0 if there are none.
  [[nodiscard]] std::uint64_t stack_hash() const;

  [[nodiscard]] source_line source_of(const python_frame& frame) const;

private:
  template <class Visit>
  void for_each_frame(Visit visit) const;
  [[nodiscard]] std::string utf8_of(const void* text) const;

  bool is_unknown_                                                      = false;
  const python_layout* offsets_                                         = nullptr;
  int (*is_initialized_)()                                              = nullptr;
  const void* (*thread_state_)()                                        = nullptr;
  int (*line_of_)(const void* code, int instruction)                    = nullptr;
  std::intptr_t (*length_of_)(const void* text)                         = nullptr;
  std::uint32_t (*character_of_)(const void* text, std::intptr_t index) = nullptr;
};

} // namespace common
