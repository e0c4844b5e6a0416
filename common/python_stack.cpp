#include "python_stack.h"

#include "find_symbol.h"

#include <array>
#include <cstdio>
#include <cstring>

namespace common
{

// The C API that walks frames allocates, which needs the GIL. So the structures are read by their 64-bit offsets.
// A thread's own frames cannot change while it is in a native call.
struct python_layout
{
  int minor_version;
  bool is_free_threaded;
  int thread_frame;
  int cframe_frame; // -1 if the thread points straight at its frame.
  int previous;
  int code;
  int instruction;
  int owner;
  int bytecode;
  int file; // The function's name follows it.
  int own_bytecode = 0; // If each thread has a copy: the code's table of those, and the frame's index into it.
  int own_index    = 0;
};

namespace
{

constexpr std::array<python_layout, 8> layouts{{
  {10, false, 24, -1, 24, 32, 96, 0, 0, 104},
  {11, false, 56, 8, 48, 32, 56, 69, 184, 112},
  {12, false, 56, 0, 8, 0, 56, 70, 192, 112},
  {13, false, 72, -1, 8, 0, 56, 70, 200, 112},
  {13, true, 72, -1, 8, 0, 56, 70, 216, 128},
  {14, false, 72, -1, 8, 0, 56, 74, 208, 112},
  {14, true, 72, -1, 8, 0, 56, 78, 232, 128, 224, 72},
  {15, false, 72, -1, 8, 0, 56, 74, 208, 112},
}};

template <class Value = const void*>
Value field(const void* object, int offset)
{
  Value value;
  std::memcpy(&value, static_cast<const char*>(object) + offset, sizeof value);
  return value;
}

// In bytes from the start of the code.
std::intptr_t instruction_of(const python_layout& at, const void* frame, const void* code)
{
  if (at.bytecode == 0)
  {
    return 2 * std::intptr_t{field<int>(frame, at.instruction)};
  }
  const std::intptr_t start = at.own_bytecode == 0 ? reinterpret_cast<std::intptr_t>(code) + at.bytecode
                                                   : field<std::intptr_t>(field(code, at.own_bytecode),
                                                                          8 + (8 * field<int>(frame, at.own_index)));
  return field<std::intptr_t>(frame, at.instruction) - start;
}

} // namespace

std::string python_interpreter::utf8_of(const void* text) const
{
  std::string bytes;
  for (std::intptr_t index = 0, length = length_of_(text); index < length; ++index)
  {
    const std::uint32_t point = character_of_(text, index);
    const int trailing        = int{point >= 0x80} + int{point >= 0x800} + int{point >= 0x10000};
    bytes += static_cast<char>(trailing == 0 ? point : (0xFF80U >> trailing) | (point >> (6 * trailing)));
    for (int next = trailing - 1; next >= 0; --next)
    {
      bytes += static_cast<char>(0x80U | ((point >> (6 * next)) & 0x3FU));
    }
  }
  return bytes;
}

python_interpreter::python_interpreter()
{
  const char* (*version)() = nullptr;
  if (find_symbol("Py_GetVersion", version) && find_symbol("Py_IsInitialized", is_initialized_)
      && find_symbol("PyGILState_GetThisThreadState", thread_state_) && find_symbol("PyCode_Addr2Line", line_of_)
      && find_symbol("PyUnicode_GetLength", length_of_) && find_symbol("PyUnicode_ReadChar", character_of_))
  {
    const std::string text = version();
    for (const python_layout& each : layouts)
    {
      if (text.rfind("3." + std::to_string(each.minor_version) + '.', 0) == 0
          && each.is_free_threaded == (text.find("free-threading") != std::string::npos))
      {
        offsets_ = &each;
      }
    }
    is_unknown_ = offsets_ == nullptr && is_initialized_() != 0;
  }
}

template <class Visit>
void python_interpreter::for_each_frame(Visit visit) const
{
  const void* const thread = offsets_ != nullptr && is_initialized_() != 0 ? thread_state_() : nullptr;
  if (thread == nullptr)
  {
    return;
  }
  const python_layout& at = *offsets_;
  const void* frame       = field(thread, at.thread_frame);
  if (frame != nullptr && at.cframe_frame >= 0)
  {
    frame = field(frame, at.cframe_frame);
  }
  constexpr std::size_t deepest       = 64;
  constexpr char owned_by_interpreter = 3; // Such a frame runs no code of the program's.
  constexpr std::intptr_t tag_bits    = 3;
  for (std::size_t count = 0; frame != nullptr && count < deepest; frame = field(frame, at.previous))
  {
    if (at.owner == 0 || field<char>(frame, at.owner) < owned_by_interpreter)
    {
      const auto* const code = reinterpret_cast<const void*>(field<std::intptr_t>(frame, at.code) & ~tag_bits);
      visit(python_frame{code, field(code, at.file), field(code, at.file + 8), instruction_of(at, frame, code)});
      ++count;
    }
  }
}

std::vector<python_frame> python_interpreter::stack() const
{
  std::vector<python_frame> frames;
  for_each_frame([&](const python_frame& frame) {
    // From 3.13 on, a constructor that has become hot returns through a frame of the interpreter's own.
    if (frame.file != frame.function || utf8_of(frame.file) != "__init__")
    {
      frames.push_back(frame);
    }
  });
  return frames;
}

std::uint64_t python_interpreter::stack_hash() const
{
  std::uint64_t hash = 0;
  for_each_frame([&](const python_frame& frame) {
    const auto number = [](const void* address) { return reinterpret_cast<std::uint64_t>(address); };
    for (const std::uint64_t word :
         {number(frame.code) ^ (frame.instruction << 44U), number(frame.file) ^ (number(frame.function) << 20U)})
    {
      hash = (hash ^ word) * 0x9E3779B97F4A7C15;
      hash = (hash ^ (hash >> 29U)) | 1U;
    }
  });
  return hash;
}

source_line python_interpreter::source_of(const python_frame& frame) const
{
  return {utf8_of(frame.file), utf8_of(frame.function), line_of_(frame.code, static_cast<int>(frame.instruction))};
}

} // namespace common
