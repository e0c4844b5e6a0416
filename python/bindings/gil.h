// Releases the GIL around library calls, and takes it back for calls into Python.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>

#include <unistd.h>

namespace bindings
{
namespace nb = nanobind;

inline constexpr std::chrono::milliseconds signal_period{50};

// Before 3.14, an exiting interpreter ends a daemon thread that wants the GIL by unwinding its stack. That would abort
// the process at the first noexcept frame, so the thread sleeps instead, as it does from 3.14.
template <class Call>
auto outlasting_exit(Call call_python) noexcept
{
  try
  {
    return call_python();
  }
  catch (...)
  {
    while (true)
    {
      ::pause();
    }
  }
}

// The GIL is released while this lives, except inside `holding`.
class released_gil
{
public:
  released_gil() noexcept = default;

  released_gil(const released_gil&)            = delete;
  released_gil& operator=(const released_gil&) = delete;

  ~released_gil()
  {
    restore();
  }

  // Calls a Python function, and tells whether it returned True.
  template <class... Arguments>
  bool call(nb::handle function, const Arguments&... arguments) const
  {
    const holding held{*this};
    const nb::tuple packed = nb::make_tuple(arguments...);
    const nb::object result =
      nb::steal(outlasting_exit([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); }));
    if (!result.is_valid())
    {
      throw nb::python_error{};
    }
    return result.ptr() == Py_True;
  }

  // Runs the handlers of pending signals, and throws what they raise. It is cheap, since it does so 20 times a second.
  void check_signals() const
  {
    if (clock::now() < next_check_)
    {
      return;
    }
    next_check_ = clock::now() + signal_period;
    const holding held{*this};
    if (outlasting_exit([] { return PyErr_CheckSignals(); }) != 0)
    {
      throw nb::python_error{};
    }
  }

private:
  using clock = std::chrono::steady_clock;

  struct holding
  {
    explicit holding(const released_gil& gil) noexcept
    {
      gil.restore();
    }

    holding(const holding&)            = delete;
    holding& operator=(const holding&) = delete;

    ~holding()
    {
      PyEval_SaveThread();
    }
  };

  void restore() const noexcept
  {
    outlasting_exit([this] { PyEval_RestoreThread(thread_); });
  }

  PyThreadState* const thread_ = PyEval_SaveThread();
  mutable clock::time_point next_check_{};
};
} // namespace bindings
