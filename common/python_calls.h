// Runs Python code in the program's interpreter, with no build against it.

#pragma once

#include <optional>
#include <string>

namespace common
{

// Takes the GIL, and runs the source in a namespace of its own. If that runs to its end, this returns the text that it
// has left in `answer`, if any. Reports leave out its frames.
std::optional<std::string> run_python(const std::string& source);

// The same on a new thread, to which the modes and tracers of this one do not apply. This thread must hold the GIL.
std::optional<std::string> run_python_apart(const std::string& source);

// Has the main thread call the function with the GIL, at a point where it could run a signal handler.
void call_between_bytecodes(int (*function)(void*), void* argument);

} // namespace common
