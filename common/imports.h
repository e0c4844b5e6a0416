// Changes to the tables through which a loaded library calls functions.

#pragma once

namespace common
{

// Writes a pointer that the loader may have made read-only. Returns whether it could.
bool replace_pointer(void** place, void* replacement);

// Sends one library's calls of an imported function to another. Takes a handle of dlopen, and returns whether it could.
bool redirect_import(void* library, const char* symbol, void* replacement);

} // namespace common
