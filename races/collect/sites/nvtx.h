// The names that a program gives its streams and ranges through NVTX.

#pragma once

#include "../session/session.h"

#include <unordered_set>

namespace races
{

class nvtx_ranges
{
public:
  explicit nvtx_ranges(session& state)
      : session_(state)
  {}

  // The name of the thread's innermost range, or 0.
  id current();

private:
  session& session_;
  std::unordered_set<std::string> used_;
};

// Serves one copy of NVTX, whose function for export tables this takes. Returns whether it could.
bool attach_to_nvtx(const void* (*export_table)(std::uint32_t), void (*name_stream)(void* stream, const char* name));

} // namespace races
