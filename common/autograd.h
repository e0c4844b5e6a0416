// Tells the call sites which node of PyTorch's backward pass a thread is running, and where its forward operator was.

#pragma once

#include "call_sites.h"

namespace common
{

// It does nothing if this version of PyTorch lacks one of the functions that it needs.
void follow_autograd(site_owner& owner, call_sites& sites);

} // namespace common
