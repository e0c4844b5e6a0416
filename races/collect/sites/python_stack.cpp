#include "python_stack.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>

namespace races
{

// The C API that walks frames allocates, which needs the GIL. So the structures are read by their 64-bit offsets.
// A thread's own frames cannot change while it is in a native call.
struct python_layout
{
  int minor_version;
  int thread_frame;
  int cframe_frame; // -1 if the thread points straight at its frame.
  int previous;
  int code;
  int instruction;
  int owner;
  int bytecode;
  int file; // The function's name follows it.
};

namespace
{

constexpr std::array<python_layout, 5> layouts{{
  {10, 24, -1, 24, 32, 96, 0, 0, 104},
  {11, 56, 8, 48, 32, 56, 69, 184, 112},
  {12, 56, 0, 8, 0, 56, 70, 192, 112},
  {13, 72, -1, 8, 0, 56, 70, 200, 112},
  {14, 72, -1, 8, 0, 56, 74, 208, 112},
}};

template <class Function>
bool find_symbol(const char* name, Function& function)
{
  function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}

template <class Value = const void*>
Value field(const void* object, int offset)
{
  Value value;
  std::memcpy(&value, static_cast<const char*>(object) + offset, sizeof value);
  return value;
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
          && text.find("free-threading") == std::string::npos)
      {
        offsets_ = &each;
      }
    }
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
      const std::intptr_t address     = field<std::intptr_t>(frame, at.code) & ~tag_bits;
      const auto* const code          = reinterpret_cast<const void*>(address);
      const std::intptr_t instruction = at.bytecode == 0
                                        ? 2 * std::intptr_t{field<int>(frame, at.instruction)}
                                        : field<std::intptr_t>(frame, at.instruction) - address - at.bytecode;
      visit(python_frame{code, field(code, at.file), field(code, at.file + 8), instruction});
      ++count;
    }
  }
}

std::vector<python_frame> python_interpreter::stack() const
{
  std::vector<python_frame> frames;
  for_each_frame([&](const python_frame& frame) { frames.push_back(frame); });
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

bool run_python(const std::string& source)
{
  int (*take_gil)()                                           = nullptr;
  void (*release_gil)(int)                                    = nullptr;
  void* (*compile)(const char*, const char*, int, void*, int) = nullptr;
  void* (*evaluate)(void*, void*, void*)                      = nullptr;
  void* (*new_dictionary)()                                   = nullptr;
  int (*set_item)(void*, const char*, void*)                  = nullptr;
  void* (*builtins)()                                         = nullptr;
  void (*release)(void*)                                      = nullptr;
  void (*clear_error)()                                       = nullptr;
  if (!find_symbol("PyGILState_Ensure", take_gil) || !find_symbol("PyGILState_Release", release_gil)
      || !find_symbol("Py_CompileStringExFlags", compile) || !find_symbol("PyEval_EvalCode", evaluate)
      || !find_symbol("PyDict_New", new_dictionary) || !find_symbol("PyDict_SetItemString", set_item)
      || !find_symbol("PyEval_GetBuiltins", builtins) || !find_symbol("Py_DecRef", release)
      || !find_symbol("PyErr_Clear", clear_error))
  {
    return false;
  }
  constexpr int file_input = 257;
  const int gil            = take_gil();
  void* const code         = compile(source.c_str(), "<frozen cuda_events>", file_input, nullptr, -1);
  void* const names        = new_dictionary();
  const bool is_ready      = code != nullptr && names != nullptr && set_item(names, "__builtins__", builtins()) == 0;
  void* const result       = is_ready ? evaluate(code, names, names) : nullptr;
  clear_error();
  for (void* const object : {result, names, code})
  {
    release(object);
  }
  release_gil(gil);
  return result != nullptr;
}

} // namespace races
