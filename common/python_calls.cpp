#include "python_calls.h"

#include "find_symbol.h"

#include <future>
#include <memory>

namespace common
{

std::optional<std::string> run_python(const std::string& source)
{
  int (*take_gil)()                                           = nullptr;
  void (*release_gil)(int)                                    = nullptr;
  void* (*compile)(const char*, const char*, int, void*, int) = nullptr;
  void* (*evaluate)(void*, void*, void*)                      = nullptr;
  void* (*new_dictionary)()                                   = nullptr;
  int (*set_item)(void*, const char*, void*)                  = nullptr;
  void* (*get_item)(void*, const char*)                       = nullptr;
  const char* (*utf8_of)(void*)                               = nullptr;
  void* (*builtins)()                                         = nullptr;
  void (*release)(void*)                                      = nullptr;
  void (*clear_error)()                                       = nullptr;
  if (!find_symbol("PyGILState_Ensure", take_gil) || !find_symbol("PyGILState_Release", release_gil)
      || !find_symbol("Py_CompileStringExFlags", compile) || !find_symbol("PyEval_EvalCode", evaluate)
      || !find_symbol("PyDict_New", new_dictionary) || !find_symbol("PyDict_SetItemString", set_item)
      || !find_symbol("PyDict_GetItemString", get_item) || !find_symbol("PyUnicode_AsUTF8", utf8_of)
      || !find_symbol("PyEval_GetBuiltins", builtins) || !find_symbol("Py_DecRef", release)
      || !find_symbol("PyErr_Clear", clear_error))
  {
    return std::nullopt;
  }
  constexpr int file_input = 257;
  const int gil            = take_gil();
  void* const code         = compile(source.c_str(), "<frozen cuda_events>", file_input, nullptr, -1);
  void* const names        = new_dictionary();
  const bool is_ready      = code != nullptr && names != nullptr && set_item(names, "__builtins__", builtins()) == 0;
  void* const result       = is_ready ? evaluate(code, names, names) : nullptr;
  std::optional<std::string> answer;
  if (result != nullptr)
  {
    void* const text       = get_item(names, "answer");
    const char* const utf8 = text != nullptr ? utf8_of(text) : nullptr;
    answer                 = utf8 != nullptr ? utf8 : "";
  }
  clear_error();
  for (void* const object : {result, names, code})
  {
    release(object);
  }
  release_gil(gil);
  return answer;
}

std::optional<std::string> run_python_apart(const std::string& source)
{
  void* (*release_gil)()  = nullptr;
  void (*take_gil)(void*) = nullptr;
  if (!find_symbol("PyEval_SaveThread", release_gil) || !find_symbol("PyEval_RestoreThread", take_gil))
  {
    return std::nullopt;
  }
  const std::unique_ptr<void, void (*)(void*)> released{release_gil(), take_gil};
  return std::async(std::launch::async, run_python, source).get();
}

void call_between_bytecodes(int (*function)(void*), void* argument)
{
  if (int (*add_call)(int (*)(void*), void*) = nullptr; find_symbol("Py_AddPendingCall", add_call))
  {
    add_call(function, argument);
  }
}

} // namespace common
