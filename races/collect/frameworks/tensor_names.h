// Asks a PyTorch program which parameters its findings concern, and which rank it has.

#pragma once

#include "../../../common/call_sites.h"
#include "../session/session.h"

namespace races
{

class tensor_names
{
public:
  tensor_names(session& state, call_sites& sites)
      : session_(state)
      , sites_(sites)
  {}

  // If there are new findings. The question waits until no call of PyTorch's is under way in the main thread.
  void ask_soon();

private:
  void ask();

  session& session_;
  call_sites& sites_;
  std::size_t asked_about_ = 0; // Findings.
  int searches_left_       = 100; // Each looks at all of the program's objects.
};

} // namespace races
